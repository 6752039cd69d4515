// The run, and how its figures and names are shown. Names only ever become text nodes.

const data = JSON.parse(document.getElementById('data').textContent);
const snapshot = data.snapshot;
const isDifference = Boolean(snapshot.base);
const ROWS_AT_ONCE = 15;

// Control characters and direction overrides could hide or reorder the text around them.
const printable = text => String(text).replace(
  /[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
  letter => '\\x' + letter.charCodeAt(0).toString(16).padStart(2, '0'));
const withoutParameters = name => name.replace(/(\w)\(.*/, '$1');
const baseName = path => path.slice(path.lastIndexOf('/') + 1);

const frames = data.frames.map(([functionId, fileId, moduleId, line, offset]) => {
  const [name, file, module] = [functionId, fileId, moduleId].map(id => data.strings[id]);
  return {
    name: name || `${module || '[unknown]'}+0x${offset.toString(16)}`,
    place: file && line ? `${baseName(file)}:${line}` : name && module,
    module,
  };
});

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith('on')) node.addEventListener(key.slice(2), value);
    else node.setAttribute(key, value);
  }
  node.append(...children.flat(2).filter(child => child || child === 0)
    .map(child => child instanceof Node ? child : printable(child)));
  return node;
}

const element = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const quiet = (...text) => element('span', {class: 'quiet'}, text);
const note = (...text) => element('p', {class: 'quiet'}, text);
const nameText = text => element('span', {class: 'name'}, text ?? '–');
const badge = text => element('span', {class: 'badge'}, text);
const swatch = colour => element('i', {class: 'swatch', style: `background: ${colour}`});
const section = (id, title, ...body) => element('section', {id}, element('h2', {}, title), ...body);

function scaled(value, step, units) {
  if (value === null) return '–';
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  const size = Math.abs(value);
  const whole = size >= 99.95 || (!unit && Number.isInteger(value));
  return value.toFixed(whole ? 0 : size >= 9.995 || !unit ? 1 : 2) + units[unit];
}

const bytes = value => scaled(value, 1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB', ' EiB']);
const count = value => scaled(value, 1000, ['', ' k', ' M', ' G', ' T', ' P', ' E']);
const percent = (part, whole) => `${(100 * part / whole).toFixed(1)}%`;
const dateText = time => time ? time.replace('T', ' ').replace(/\.\d+Z/, ' UTC') : '–';
const rate = (value, format = bytes) => value === null ? '–'
  : Math.abs(value) < 0.05 ? '0' : `${value > 0 ? '+' : ''}${format(value)}/s`;
// A figure of the run: marked if it is an estimate, and signed if it is a change.
const amount = (value, estimated = false, format = bytes) =>
  (estimated && value !== null ? '~' : '') + (isDifference && value > 0 ? '+' : '') + format(value);

// Shows the first few items, and more on request. `row` makes the table row of an item.
function table(titles, items, row) {
  const body = element('tbody');
  const more = element('button', {class: 'more', onclick: () => extend(10 * ROWS_AT_ONCE)});
  function extend(rows) {
    body.append(...items.slice(body.rows.length, body.rows.length + rows).map(row));
    more.textContent = `Show more (${(items.length - body.rows.length).toLocaleString('en')} left)`;
    more.hidden = body.rows.length === items.length;
  }
  extend(ROWS_AT_ONCE);
  const head = element('thead', {}, element('tr', {}, titles.map(text => element('th', {}, text))));
  return element('div', {class: 'scroll'}, element('table', {}, head, body), more);
}

const cells = (...contents) => element('tr', {}, contents.map(each => element('td', {}, each)));

const tooltip = element('div', {id: 'tooltip', hidden: ''});

function showTooltip(event, lines) {
  tooltip.replaceChildren(...lines.filter(Boolean).map(line => element('div', {}, line)));
  Object.assign(tooltip.style, {left: 0, top: 0});
  tooltip.hidden = false;
  const below = event.clientY + 16 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${event.clientY + (below ? 16 : -tooltip.offsetHeight - 8)}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}

// Calls `draw` once `node` is laid out, and again whenever its width changes.
function onWidth(node, draw) {
  let drawn = 0;
  new ResizeObserver(() => {
    if (!node.clientWidth || node.clientWidth === drawn) return;
    drawn = node.clientWidth;
    setTimeout(draw, 0, drawn);
  }).observe(node);
}
