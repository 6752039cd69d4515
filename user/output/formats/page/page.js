// Lays out the page.

const BREAKDOWN = [
  ['heap_in_use_bytes', 'Heap in use', 'var(--heap)'],
  ['heap_free_bytes', 'Heap free, but held by the allocator', '#f2cb8a'],
  ['mappings_bytes', 'Mappings made by the program', 'var(--mapped)'],
  ['stacks_bytes', 'Thread stacks', '#3aa676'],
  ['files_bytes', 'Files and code', '#5aa7dd'],
  ['shared_bytes', 'Shared memory', '#d874a8'],
  ['other_bytes', 'Other, or not known', '#9aa3b1'],
];

// A reason given for "heap" holds for "heap.types" too.
const reasonFor = (process, field) => Object.entries(process.unavailable)
  .find(([name]) => field === name || field.startsWith(name + '.'))?.[1];
const joined = (...parts) => parts.filter(Boolean).join(' · ');
const facts = rows => element('dl', {}, rows.filter(([, text]) => text)
  .map(([title, text]) => [element('dt', {}, title), element('dd', {}, text)]));

function tiles({footprint, heap, peak}) {
  const tile = (title, figure, detail) => element(
    'div', {class: 'tile'}, quiet(title), element('b', {}, figure), element('small', {}, detail));
  const growth = value => value !== null && `growth ${rate(value)}`;
  return element('div', {class: 'tiles'},
    tile('Resident', amount(footprint.resident_bytes), growth(footprint.growth_bytes_per_second)),
    tile('Heap in use', amount(heap.in_use_bytes, heap.estimated), joined(
      growth(heap.growth_bytes_per_second),
      heap.age_seconds >= 2 && `read ${heap.age_seconds.toFixed(0)} s earlier`)),
    tile('Heap held free', amount(heap.free_bytes, heap.estimated), heap.allocator),
    tile('Peak resident', amount(footprint.peak_resident_bytes),
      peak && `heap peak ${amount(peak.heap_bytes)}`),
    tile('Mapped', amount(footprint.mapped_bytes)),
    tile('Swapped', amount(footprint.swap_bytes)));
}

function breakdownSection(process) {
  const title = 'What is resident', parts = process.resident_breakdown;
  if (!parts) {
    const reason = reasonFor(process, 'resident_breakdown');
    return section('breakdown', title, note(reason ?? 'Not measured.'));
  }
  const total = isDifference ? 0 : process.footprint.resident_bytes;
  const bar = total > 0 && element('div', {class: 'bar'}, BREAKDOWN.map(([key, name, colour]) =>
    element('div', {title: name, style: `flex: ${parts[key] ?? 0}; background: ${colour}`})));
  return section('breakdown', title, bar, table(['Bytes', 'Share', 'Part'], BREAKDOWN,
    ([key, name, colour]) => cells(
      amount(parts[key], process.heap.estimated && key.startsWith('heap')),
      total > 0 && parts[key] !== null ? percent(parts[key], total) : '–',
      [swatch(colour), name])));
}

// `describe(item)` gives its bytes and its name.
function heapSection(process, id, title, heading, describe) {
  const {estimated, [id]: items} = process.heap;
  if (!items?.length) return section(id, title, note(reasonFor(process, `heap.${id}`) ?? 'None.'));
  return section(id, title, table(['Bytes', 'Blocks', 'Growth', heading], items, item => {
    const [size, name] = describe(item);
    return cells(amount(size, estimated), amount(item.blocks, estimated, count),
      rate(item.growth_blocks_per_second, count), name);
  }));
}

const failuresSection = ({failures}) => failures.length > 0 && section('failures', 'Failed calls',
  table(['Count', 'Call', 'Error', 'Cause'], failures, failure =>
    cells(count(failure.count), failure.call, failure.errno, failure.cause ?? 'not known')));

function watchingSection(process) {
  const {tracing, syscalls} = process, {observer} = snapshot;
  const counts = entries => joined(...entries.filter(([, value]) => value !== null)
    .map(([name, value]) => `${name} ${amount(value, false, count)}`));
  const losses = Object.entries(observer.lost).filter(([, value]) => value > 0);
  return section('watching', 'How it was watched', facts([
    ['Tracing', joined(tracing.mode, tracing.reason, tracing.overhead_percent !== null &&
      `cost ${tracing.overhead_percent.toFixed(2)}% of its time`)],
    ['Hooked', tracing.hooked],
    ['Heap calls seen', counts([['allocations', tracing.allocations], ['frees', tracing.frees],
      ['unmatched frees', tracing.unmatched_frees]])],
    ['Mapping calls', counts(Object.entries(syscalls))],
    ['Memory limit', process.limit_bytes !== null &&
      `its cgroup uses ${bytes(process.limit_used_bytes)} of ${bytes(process.limit_bytes)}`],
    ...Object.entries(process.unavailable).map(([field, why]) => ['Not known', `${field}: ${why}`]),
    ['memwatch', joined(observer.version, observer.cpu_percent !== null &&
      `${observer.cpu_percent.toFixed(1)}% of a core`,
      observer.resident_bytes && `${bytes(observer.resident_bytes)} resident`)],
    ['Lost', joined(...losses.map(([name, value]) => `${count(value)} ${name}`))],
  ]), note('~ marks an estimate, and – a figure that is not known.'));
}

function processView(process) {
  const columns = (...sections) => element('div', {class: 'columns'}, sections);
  return element('main', {},
    element('header', {},
      element('h1', {}, process.name ?? '?', ' ',
        process.state.includes('killed') && badge(process.state)),
      note(joined(`PID ${process.pid}`, process.state, process.executable,
        process.cgroup && `cgroup ${process.cgroup}`,
        process.started && `started ${dateText(process.started)}`))),
    process.findings.map(({kind, message}) =>
      element('div', {class: 'finding'}, badge(kind.replace('-', ' ')), ' ', message)),
    tiles(process),
    columns(timelineSection(process), breakdownSection(process)),
    sitesSection(process),
    columns(
      heapSection(process, 'sizes', 'Heap blocks by size', 'Block size', size =>
        [size.blocks === null ? null : size.blocks * size.size_bytes,
          size.size_bytes < 65536 ? `${size.size_bytes} B` : bytes(size.size_bytes)]),
      heapSection(process, 'types', 'C++ objects by type', 'Type', type =>
        [type.bytes, nameText(type.name)])),
    failuresSection(process), watchingSection(process));
}

function processesSection(processes) {
  function row(process) {
    const {footprint, heap} = process;
    const node = cells(process.pid, amount(footprint.resident_bytes),
      rate(footprint.growth_bytes_per_second), amount(heap.in_use_bytes, heap.estimated),
      amount(process.peak?.heap_bytes ?? null), amount(footprint.mapped_bytes), process.state,
      [process.findings.map(finding => badge(finding.kind)), nameText(process.name)]);
    function open() {
      for (const each of node.parentNode.rows) each.setAttribute('aria-current', each === node);
      document.querySelector('main').replaceWith(processView(process));
    }
    return fill(node, {tabindex: 0, 'aria-current': process === processes[0], onclick: open,
      onkeydown: event => event.key === 'Enter' && open()}, []);
  }
  return section('processes', `${processes.length.toLocaleString('en')} processes`, table(
    ['PID', 'Resident', 'Growth', 'Heap in use', 'Heap peak', 'Mapped', 'State', 'Name'],
    processes, row));
}

function showPage() {
  const size = ({footprint}) => Math.abs(footprint.peak_resident_bytes ?? footprint.resident_bytes);
  const processes = snapshot.processes.sort((a, b) =>
    (b.findings.length > 0) - (a.findings.length > 0) || size(b) - size(a));
  document.title = printable(joined(processes[0]?.name, snapshot.host, 'memwatch'));
  fill(document.body, {}, [
    element('header', {},
      note(element('span', {class: 'brand'}, 'memwatch'), ' · ',
        joined(snapshot.host, dateText(snapshot.time), snapshot.command)),
      isDifference && element('p', {class: 'notice'},
        `Sizes and counts are changes since ${snapshot.base}.`)),
    processes.length > 1 && processesSection(processes),
    processes.length ? processView(processes[0]) : note('This run holds no process.'),
    tooltip,
  ]);
}

showPage();
