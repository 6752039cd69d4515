// The pieces that the views are made of.

const ROWS_AT_ONCE = 15;

const quiet = (...text) => element('span', {class: 'quiet'}, text);
const note = (...text) => element('p', {class: 'quiet'}, text);
// Parts in a line, which breaks between them if it can.
const noteOf = (...parts) => note(parts.filter(Boolean).map((part, index) =>
  [index > 0 && ' · ', element('span', {class: 'unbroken'}, part)]));
const nameText = text => element('span', {class: 'name'}, text ?? '–');
const badge = text => element('span', {class: 'badge'}, text);
const swatch = colour => element('i', {class: 'swatch', style: `background: ${colour}`});
const section = (id, title, ...body) => element('section', {id}, element('h2', {}, title), ...body);
const columns = (...parts) => element('div', {class: 'columns'}, parts);
const facts = rows => element('dl', {}, rows.filter(([, text]) => text)
  .map(([title, text]) => [element('dt', {}, title), element('dd', {}, text)]));

const kindBadges = ({findings}) => [...new Set(findings.map(({kind}) => kind))].map(badge);
const findingBox = ({kind, message}, button) =>
  element('div', {class: 'finding'}, badge(kind.replaceAll('-', ' ')), ' ', message, ' ', button);

// Puts the first few items in `parent`, and returns a button that adds more.
function pager(parent, items, makeNode, first = ROWS_AT_ONCE) {
  const more = element('button', {class: 'more', onclick: () => extend(10 * ROWS_AT_ONCE)});
  function extend(rows) {
    const start = parent.childElementCount;
    for (const item of items.slice(start, start + rows)) parent.append(makeNode(item));
    const left = items.length - parent.childElementCount;
    more.textContent = `Show more (${left.toLocaleString('en')} left)`;
    more.hidden = !left;
  }
  extend(first);
  return more;
}

// `cells(item)` gives a row's contents. The last is its name, which a narrow screen puts first.
function table(titles, items, cells, firstRows = ROWS_AT_ONCE) {
  const body = element('tbody');
  const more = pager(body, items, item => element('tr', {}, cells(item).map(
    (content, index) => element('td', {'data-title': titles[index]}, content))), firstRows);
  const head = element('thead', {}, element('tr', {}, titles.map(text => element('th', {}, text))));
  return element('div', {class: 'scroll'}, element('table', {}, head, body), more);
}

// Parts that add up to `total`: each has a name, a colour, bytes, and may have a growth.
function partsTable(parts, total) {
  const hasShares = !isDifference && total > 0, hasGrowth = parts.some(part => 'growth' in part);
  const bar = hasShares && element('div', {class: 'bar'}, parts.map(part => element(
    'div', {title: part.name, style: `flex: ${part.bytes ?? 0}; background: ${part.colour}`})));
  return element('div', {}, bar, table(
    ['Bytes', ...hasShares ? ['Share'] : [], ...hasGrowth ? ['Growth'] : [], 'Part'],
    parts.filter(part => part.bytes !== 0), part => [
      amount(part.bytes, part.estimated),
      ...hasShares ? [part.bytes === null ? '–' : percent(part.bytes, total)] : [],
      ...hasGrowth ? [rate(part.growth)] : [], [swatch(part.colour), part.name]]));
}

const tooltip = element('div', {id: 'tooltip', role: 'status', hidden: ''});

function showTooltip({clientX, clientY}, lines) {
  tooltip.replaceChildren(...lines.filter(Boolean).map(line => element('div', {}, line)));
  Object.assign(tooltip.style, {left: 0, top: 0});
  tooltip.hidden = false;
  const below = clientY + 16 + tooltip.offsetHeight < innerHeight;
  const left = Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 20);
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${clientY + (below ? 16 : -tooltip.offsetHeight - 8)}px`;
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
