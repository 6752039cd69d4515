// A process's heaps: who holds them, and their blocks by size and type.

// A run that was saved before `heaps` existed has only malloc's.
const heapsOf = process => process.heaps.length ? process.heaps : [process.heap];

// The timeline and the peak are of malloc's heap alone, and must say so if there is another.
const hasRuntimeHeap = ({heap, heaps}) => heaps.some(each => each.allocator !== heap.allocator);

// What a heap has in another's blocks counts once.
function heapTotal(process) {
  const heaps = heapsOf(process);
  const sum = key => heaps.reduce((all, heap) => heap[key] === null ? all : all + heap[key], null);
  const nested = heaps.reduce((all, heap) => all + (heap.nested_bytes ?? 0), 0);
  return {
    in_use_bytes: sum('in_use_bytes') === null ? null : sum('in_use_bytes') - nested,
    free_bytes: sum('free_bytes'), growth_bytes_per_second: sum('growth_bytes_per_second'),
    estimated: heaps.some(heap => heap.estimated),
    age_seconds: Math.max(...heaps.map(heap => heap.age_seconds)),
  };
}

const ageText = seconds =>
  seconds >= data.oldReadingSeconds && `read ${durationText(seconds)} earlier`;
const blockSizeText = size => size < 65536 ? `${size} B` : bytes(size);

const heapsSection = ({heaps}) => heaps.length > 1 && section('heaps', 'Heaps',
  table(['In use', 'Free, but held', 'Growth', 'Allocator'], heaps, heap => [
    amount(heap.in_use_bytes, heap.estimated), amount(heap.free_bytes, heap.estimated),
    rate(heap.growth_bytes_per_second), [heap.allocator, ' ', quiet(ageText(heap.age_seconds))]]));

function holderText({root, module, path, types, block_bytes: size}) {
  const steps = path.map(
    (step, index) => step[0] === '+' ? `[${step}]` : index ? `.${step}` : step);
  const held = types.join(', ') || (size !== null && `blocks of ${blockSizeText(size)}`);
  const where = `(${root}${module ? ` in ${baseName(module)}` : ''})${held ? ':' : ''}`;
  return [root === 'none' ? badge('lost') : [nameText(steps.join('')), ' ', quiet(where)], ' ',
    held && nameText(held)];
}

// The call sites come below, and must stay in reach. The largest lost blocks are worth more rows.
const firstHolderRows = holders =>
  Math.min(Math.max(5, holders.findIndex(({root}) => root === 'none') + 1), ROWS_AT_ONCE);

function holdersSection(process) {
  const title = 'Who holds the heap', {holders} = process;
  if (!holders?.length) {
    const reason = reasonFor(process, 'holders');
    return reason && section('holders', title, note(sentence(reason)));
  }
  const lostReason = reasonFor(process, 'holders.lost'), age = ageText(process.holders_age_seconds);
  return section('holders', title,
    table(['Bytes', 'Blocks', 'Growth', 'Held by'], holders, holder => [
      amount(holder.bytes), amount(holder.blocks, false, count),
      rate(holder.growth_bytes_per_second), holderText(holder)], firstHolderRows(holders)),
    note(age && `Holders were ${age} than the other figures. `,
      lostReason && sentence(lostReason)));
}

// `describe(item)` gives its bytes and its name.
function blocksSection(process, id, title, heading, describe) {
  const heaps = heapsOf(process);
  const rows = heaps.flatMap(heap => (heap[id] ?? []).map(item => [item, heap, ...describe(item)]))
    .sort((a, b) => Math.abs(b[2]) - Math.abs(a[2]));
  const reason = reasonFor(process, `heap.${id}`);
  if (!rows.length) return section(id, title, note(sentence(reason ?? 'None')));
  return section(id, title, table(['Bytes', 'Blocks', 'Growth', heading], rows,
    ([item, heap, size, name]) => [
      amount(size, heap.estimated), amount(item.blocks, heap.estimated, count),
      rate(item.growth_blocks_per_second, value => `${count(value)} blocks`),
      [name, heaps.length > 1 && quiet(` ${heap.allocator}`)]]));
}

const blocksSections = process => [
  blocksSection(process, 'sizes', 'Heap blocks by size', 'Block size', size =>
    [size.blocks === null ? null : size.blocks * size.size_bytes, blockSizeText(size.size_bytes)]),
  blocksSection(process, 'types', 'Objects by type', 'Type', type =>
    [type.bytes, nameText(type.name)]),
];
