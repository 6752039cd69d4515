// Resident, heap and mapped bytes over time. Mapped bytes can be a thousand times the others, so
// they have a panel and a scale of their own.

const PANELS = [
  {top: 10, height: 160, series: [
    {key: 'resident_bytes', name: 'Resident', colour: 'var(--resident)'},
    {key: 'heap_bytes', name: 'Heap in use', colour: 'var(--heap)'}]},
  {top: 194, height: 50, series: [
    {key: 'mapped_bytes', name: 'Mapped', colour: 'var(--mapped)'}]},
];
const SERIES = PANELS.flatMap(panel => panel.series);
const AXIS_LEFT = 62, AXIS_BOTTOM = 244;
const TIME_STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900,
  1800, 3600, 7200, 21600, 43200, 86400, 172800, 604800];

function elapsedText(seconds, step) {
  const [size, unit] = [[86400, 'd'], [3600, 'h'], [60, 'min'], [0, 's']].find(([s]) => step >= s);
  return `${Number((seconds / (size || 1)).toFixed(2))} ${unit}`;
}

function drawPanel(panel, points, x, width) {
  const largest = points.reduce(
    (most, point) => Math.max(most, ...panel.series.map(({key}) => point[key] ?? 0)), 16);
  const step = 2 ** Math.ceil(Math.log2(largest / (panel.height / 25)));
  const steps = Math.ceil(largest / step);
  const y = value => panel.top + panel.height * (1 - value / (steps * step));
  const grid = Array.from({length: steps + 1}, (_, index) => [
    shape('line', {x1: AXIS_LEFT, x2: width, y1: y(index * step), y2: y(index * step)}),
    shape('text', {x: AXIS_LEFT - 8, y: y(index * step) + 4, 'text-anchor': 'end'},
      bytes(index * step).replace(/\.0+ /, ' '))]);
  const lines = panel.series.map(({key, colour}) => {
    const known = points.filter(point => point[key] !== null);
    if (!known.length) return [];
    const line = 'M' + known.map(point => `${x(point.seconds)},${y(point[key])}`).join('L') + 'h0';
    return [
      shape('path', {d: `${line}V${y(0)}H${x(known[0].seconds)}Z`, fill: colour, opacity: 0.1}),
      shape('path', {d: line, fill: 'none', stroke: colour, 'stroke-width': 2,
        'stroke-linecap': 'round', 'stroke-linejoin': 'round', 'data-series': key})];
  });
  return shape('g', {}, grid, lines);
}

function drawTimeline(points, peak, width) {
  const span = points.at(-1).seconds || 1;
  const x = seconds => AXIS_LEFT + (width - AXIS_LEFT - 20) * seconds / span;
  const step = TIME_STEPS.find(each => each * width / span > 80) ?? span / 4;
  const ticks = Array.from({length: Math.floor(span / step) + 1}, (_, index) => shape(
    'text', {x: x(index * step), y: AXIS_BOTTOM + 16, 'text-anchor': 'middle'},
    elapsedText(index * step, step)));
  const upright = (kind, at) =>
    shape('line', {class: kind, x1: at, x2: at, y1: 4, y2: AXIS_BOTTOM});
  const cursor = upright('cursor', -1);
  const moveCursor = at => fill(cursor, {x1: at, x2: at}, []);

  function hover(event) {
    const at = event.clientX - event.currentTarget.getBoundingClientRect().left;
    const distance = point => Math.abs(x(point.seconds) - at);
    const point = points.reduce((best, each) => distance(each) < distance(best) ? each : best);
    moveCursor(x(point.seconds));
    showTooltip(event, [quiet(dateText(point.time)), ...SERIES.map(
      ({key, name, colour}) => [swatch(colour), `${name}: ${bytes(point[key])}`])]);
  }
  return shape('svg', {
    height: AXIS_BOTTOM + 22, role: 'img', 'aria-label': 'Memory over time', onmousemove: hover,
    onmouseleave: () => { moveCursor(-1); hideTooltip(); },
  }, PANELS.map(panel => drawPanel(panel, points, x, width - 20)), ticks, cursor,
  peak && upright('peak', x(peak.seconds)));
}

function timelineSection(process) {
  const dated = (process.timeline ?? []).filter(point => point.time);
  if (!dated.length) return null;
  // The peak can fall between two points, and the heap's line must reach it.
  const peak = process.peak && {...process.peak, resident_bytes: null, mapped_bytes: null};
  const points = [...dated, ...peak ? [peak] : []]
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  for (const point of points) {
    point.seconds = (Date.parse(point.time) - Date.parse(points[0].time)) / 1000;
  }
  const chart = element('div');
  onWidth(chart, width => chart.replaceChildren(drawTimeline(points, peak, width)));
  const legend = element('div', {class: 'legend'},
    SERIES.map(({name, colour}) => element('span', {}, swatch(colour), name)),
    peak && quiet(`┆ heap peak, ${bytes(peak.heap_bytes)}`));
  return section('timeline', 'Over time', legend, chart);
}
