// Lays out the page: a list to choose from, and beside it a process or the host.

const HOST_KEY = 'host';
const processes = snapshot.processes;
const SORTS = [
  {key: 'peak', name: 'Peak resident',
    figure: each => peakResident(each) ?? each.footprint.resident_bytes},
  {key: 'resident', name: 'Resident', figure: each => each.footprint.resident_bytes},
  {key: 'growth', name: 'Growth', figure: each => each.footprint.growth_bytes_per_second,
    format: value => rate(value), signed: true},
  {key: 'heap', name: 'Heap in use', figure: each => heapTotal(each).in_use_bytes,
    format: (value, each) => amount(value, heapTotal(each).estimated)},
  {key: 'heap-peak', name: 'malloc\'s peak', figure: each => each.peak?.heap_bytes ?? null},
  {key: 'mapped', name: 'Mapped', figure: each => each.footprint.mapped_bytes},
];

// A PID can come twice in a run; the second is then "42.1".
const pidUses = new Map();
for (const process of processes) {
  const uses = pidUses.get(process.pid) ?? 0;
  process.key = uses ? `${process.pid}.${uses}` : `${process.pid}`;
  pidUses.set(process.pid, uses + 1);
}

const processUrgency = process => process.state === 'oom-killed' ? 100 : urgency(process);
const DEFAULT_SORT = SORTS[isDifference ? 1 : 0];

// By default those with findings come first; a sort that was asked for is strict.
function sortedProcesses(key) {
  const asked = SORTS.find(sort => sort.key === key), sort = asked ?? DEFAULT_SORT;
  const rank = process => asked ? 0 : processUrgency(process);
  const size = value => value === null ? -(2 ** 64) : sort.signed ? value : Math.abs(value);
  const rows = processes.map(process => ({process, value: sort.figure(process)}));
  rows.sort((a, b) => rank(b.process) - rank(a.process) || size(b.value) - size(a.value));
  return {sort, rows};
}

const hostUrgency = Math.max(...[snapshot.system, ...cgroups].map(urgency));

function firstKey() {
  const first = sortedProcesses('').rows[0]?.process;
  return !first || hostUrgency && !processUrgency(first) ? HOST_KEY : first.key;
}

const choice = (key, ...content) => element('button', {
  class: 'choice', 'data-key': key,
  onclick: () => address.set({show: key, measure: '', outer: '', inner: ''}),
}, content);

function processList(sortKey, shownKey) {
  const {sort, rows} = sortedProcesses(sortKey);
  const format = sort.format ?? (value => amount(value));
  const list = element('div', {class: 'choices'});
  const more = pager(list, rows, ({process, value}) => choice(process.key,
    element('span', {}, nameText(processName(process)), ' ', quiet(process.pid), ' ',
      process.state === 'oom-killed' && badge(process.state), kindBadges(process)),
    element('span', {class: 'figure'}, format(value, process))),
  Math.max(10 * ROWS_AT_ONCE, rows.findIndex(row => row.process.key === shownKey) + 1));
  return [list, more];
}

function navigation() {
  const sorter = element('select', {
    'aria-label': 'Sort processes by', onchange: () => address.set({sort: sorter.value}),
  }, element('option', {value: ''}, `Findings, then ${DEFAULT_SORT.name.toLowerCase()}`),
  SORTS.map(({key, name}) => element('option', {value: key}, name)));
  const list = element('div', {class: 'scroller'});
  const node = element('nav', {id: 'processes'},
    hasHost && choice(HOST_KEY,
      element('span', {}, 'Host and cgroups ', hostUrgency > 0 && badge('finding'))),
    element('h2', {}, plural(processes.length, 'process', 'processes')),
    processes.length > 1 && sorter, list);
  let sortKey = null;
  function update(shownKey) {
    if (sortKey !== address.get('sort')) {
      sorter.value = sortKey = address.get('sort');
      list.replaceChildren(...processList(sortKey, shownKey));
    }
    for (const each of node.querySelectorAll('.choice')) {
      each.setAttribute('aria-current', each.dataset.key === shownKey);
    }
  }
  return [node, update];
}

const defaultKey = firstKey();
const [nav, updateNav] = navigation();
const shown = {key: null, node: element('main'), update: null};

function showAddress() {
  const asked = address.get('show');
  const process = asked === HOST_KEY ? null
    : processes.find(({key}) => key === asked) ?? processes.find(({key}) => key === defaultKey);
  const key = process?.key ?? HOST_KEY;
  if (key !== shown.key) {
    const [node, update] = process ? processView(process) : hostView();
    shown.node.replaceWith(node);
    if (node.getBoundingClientRect().top < 0) node.scrollIntoView();
    Object.assign(shown, {key, node, update});
    document.title = printable(joined(process && processName(process), snapshot.host, 'memwatch'));
  }
  updateNav(key);
  shown.update();
}

fill(document.body, {}, [
  element('header', {},
    note(element('span', {class: 'brand'}, 'memwatch'), ' · ',
      joined(snapshot.host, dateText(snapshot.time), snapshot.command)),
    isDifference && element('p', {class: 'notice'},
      `Sizes and counts are changes since ${snapshot.base}. Rates are the newer run's.`),
    !processes.length && note('This run holds no process.')),
  element('div', {class: 'layout'}, (hasHost || processes.length > 1) && nav, shown.node),
  tooltip,
]);
addEventListener('popstate', showAddress);
showAddress();
