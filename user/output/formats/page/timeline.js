// Sizes over time. A chart has panels, each with its own scale and some series. A point need not
// have a reading of each series: a line joins those that there are, each at its own time.

const AXIS_LEFT = 62;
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
    const known = points.filter(point => point[key] != null);
    if (!known.length) return [];
    const line = 'M' + known.map(point => `${x(point.seconds)},${y(point[key])}`).join('L') + 'h0';
    return [
      shape('path', {d: `${line}V${y(0)}H${x(known[0].seconds)}Z`, fill: colour, opacity: 0.1}),
      shape('path', {d: line, fill: 'none', stroke: colour, 'stroke-width': 2,
        'stroke-linecap': 'round', 'stroke-linejoin': 'round', 'data-series': key})];
  });
  return shape('g', {}, grid, lines);
}

// A series' last reading at `index`, with its age if it is from an earlier point.
function readingText(points, index, key) {
  const point = points.findLast((each, at) => at <= index && each[key] != null);
  if (!point) return '–';
  const age = points[index].seconds - point.seconds;
  return bytes(point[key]) + (age >= 1 ? `, read ${durationText(age)} earlier` : '');
}

function drawTimeline(points, panels, mark, width) {
  const span = points.at(-1).seconds || 1, bottom = panels.at(-1).top + panels.at(-1).height;
  const x = seconds => AXIS_LEFT + (width - AXIS_LEFT - 20) * seconds / span;
  const step = TIME_STEPS.find(each => each * width / span > 80) ?? span / 4;
  const ticks = Array.from({length: Math.floor(span / step) + 1}, (_, index) => shape(
    'text', {x: x(index * step), y: bottom + 16, 'text-anchor': 'middle'},
    elapsedText(index * step, step)));
  const upright = (kind, at) => shape('line', {class: kind, x1: at, x2: at, y1: 4, y2: bottom});
  const cursor = upright('cursor', -1);
  let selected = points.length - 1;

  function select(index, clientY) {
    selected = Math.max(0, Math.min(index, points.length - 1));
    const at = x(points[selected].seconds), {left, top} = chart.getBoundingClientRect();
    fill(cursor, {x1: at, x2: at}, []);
    showTooltip({clientX: left + at, clientY: clientY ?? top}, [
      quiet(dateText(points[selected].time)),
      ...panels.flatMap(panel => panel.series).map(({key, name, colour}) =>
        [swatch(colour), `${name}: ${readingText(points, selected, key)}`])]);
  }
  function hover(event) {
    const at = event.clientX - chart.getBoundingClientRect().left;
    const distance = index => Math.abs(x(points[index].seconds) - at);
    select(points.reduce((best, _, index) => distance(index) < distance(best) ? index : best, 0),
      event.clientY);
  }
  function press(event) {
    const page = Math.ceil(points.length / 10);
    const move = {ArrowLeft: -1, ArrowRight: 1, PageUp: -page, PageDown: page,
      Home: -points.length, End: points.length}[event.key];
    if (!move || event.altKey) return;
    event.preventDefault();
    select(selected + move);
  }
  function leave() {
    fill(cursor, {x1: -1, x2: -1}, []);
    hideTooltip();
  }
  const chart = shape('svg', {
    height: bottom + 22, tabindex: 0, role: 'application',
    'aria-label': 'Memory over time. The arrow keys, Home and End choose a moment',
    onmousemove: hover, onkeydown: press, onmouseleave: leave, onblur: leave,
    onfocus: () => select(selected),
  }, panels.map(panel => drawPanel(panel, points, x, width - 20)), ticks, cursor,
  mark && upright('peak', x(mark.seconds)));
  return chart;
}

// `mark` is one more point, with a `label`: a peak can fall between two of the others.
function timelineChart(timeline, panels, mark) {
  const dated = timeline.filter(point => point.time);
  if (!dated.length) return null;
  const points = [...dated, ...mark ? [mark] : []]
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  for (const point of points) {
    point.seconds = (Date.parse(point.time) - Date.parse(points[0].time)) / 1000;
  }
  const chart = element('div');
  onWidth(chart, width => chart.replaceChildren(drawTimeline(points, panels, mark, width)));
  const legend = element('div', {class: 'legend'}, panels.flatMap(panel => panel.series).map(
    ({name, colour}) => element('span', {}, swatch(colour), name)),
  mark && quiet(`┆ ${mark.label}`));
  return element('div', {}, legend, chart);
}
