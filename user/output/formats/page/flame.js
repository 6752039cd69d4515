// A flame graph on a canvas. A node is split only once it is wide enough to be drawn, so the
// work follows what is on the screen and not the number of stacks.

const ROW_HEIGHT = 19, NARROWEST = 2, MAX_ROWS = 400;
const OTHER_SITES = {name: '(other sites)'}, TRUNCATED = {name: '(truncated)'};

function frameAt(site, depth, inverted) {
  if (!site.stack.length) return depth ? undefined : OTHER_SITES;
  const index = inverted ? depth : site.stack.length - (site.truncated ? 0 : 1) - depth;
  return site.truncated && index === site.stack.length ? TRUNCATED : frames[site.stack[index]];
}

// `weigh` gives a site's width.
function flameTree(sites, weigh, inverted) {
  const makeNode = (frame, parent) => ({
    frame, parent, depth: parent ? parent.depth + 1 : 0, sites: [], value: 0, suspects: 0,
    estimated: false, children: null,
  });
  function add(node, site) {
    node.sites.push(site);
    node.value += weigh(site);
    node.suspects += site.suspect;
    node.estimated ||= site.estimated;
  }
  function split(node) {
    const byName = new Map();
    for (const site of node.sites) {
      const frame = frameAt(site, node.depth, inverted);
      if (!frame) continue;
      if (!byName.has(frame.name)) byName.set(frame.name, makeNode(frame, node));
      add(byName.get(frame.name), site);
    }
    return [...byName.values()].sort((a, b) => b.value - a.value);
  }
  const root = makeNode({name: 'all'}, null);
  for (const site of sites) add(root, site);
  return {root, childrenOf: node => node.children ??= split(node)};
}

// Boxes for `focus` and all below it, under its ancestors. Runs of nodes that are too narrow to
// draw become one box with `hidden` set.
function flameLayout(tree, focus, width) {
  const boxes = [];
  for (let node = focus.parent; node; node = node.parent) {
    boxes.push({node, row: node.depth, x: 0, width, above: true});
  }
  const scale = width / focus.value;
  (function place(node, x) {
    boxes.push({node, row: node.depth, x, width: node.value * scale});
    if (node.depth >= MAX_ROWS) return;
    const children = tree.childrenOf(node);
    const hidden = children.filter(child => child.value * scale < NARROWEST);
    for (const child of children.slice(0, children.length - hidden.length)) {
      place(child, x);
      x += child.value * scale;
    }
    const rest = hidden.reduce((sum, child) => sum + child.value * scale, 0);
    if (rest >= 1) boxes.push({node, row: node.depth + 1, x, width: rest, hidden});
  })(focus, 0);
  return boxes;
}

const textHash = text =>
  [...text.slice(0, 60)].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 9973, 7);

// One hue for each module; red is kept for suspects, and violet for what the search finds.
function boxColour({node, above, hidden}, search) {
  if (hidden) {
    const found = search && hidden.some(child => child.sites.some(search.site));
    return found ? 'hsl(290 45% 80%)' : 'hsl(220 10% 80%)';
  }
  if (search?.frame(node.frame)) return 'hsl(290 80% 74%)';
  if (above || search || node.frame.module === undefined) return 'hsl(220 14% 87%)';
  if (node.suspects === node.sites.length) return 'hsl(6 90% 72%)';
  const hue = [36, 205, 150, 52, 180, 95][textHash(node.frame.module) % 6];
  return `hsl(${hue} 68% ${72 + textHash(node.frame.name) % 11}%)`;
}

// Gives up the parameters first, then the namespaces, and only then the end of the name.
function fitName(name, room) {
  if (name.length > room) name = withoutParameters(name);
  while (name.length > room && /^\w+::/.test(name)) name = name.slice(name.indexOf('::') + 2);
  return name.length > room ? name.slice(0, room - 1) + '…' : name;
}

function paintFlame(canvas, boxes, width, search) {
  const height = ROW_HEIGHT * boxes.reduce((rows, box) => Math.max(rows, box.row + 1), 0);
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.height = `${height}px`;
  const pen = canvas.getContext('2d');
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11.5px ${getComputedStyle(canvas).getPropertyValue('--mono')}`;
  const letterWidth = pen.measureText('m').width;
  for (const box of boxes) {
    const top = box.row * ROW_HEIGHT, room = Math.floor((box.width - 8) / letterWidth);
    pen.fillStyle = boxColour(box, search);
    pen.fillRect(box.x, top, box.width - Math.min(1, box.width / 4), ROW_HEIGHT - 1);
    if (room < 3) continue;
    const name = box.hidden ? `(${count(box.hidden.length)} small)` : box.node.frame.name;
    pen.fillStyle = '#1b2028';
    pen.fillText(printable(fitName(name, room)), box.x + 4, top + 13, box.width - 8);
  }
}

// `describe(box)` gives the lines of a tooltip, and `zoom(node)` is called on a click.
function flameGraph(describe, zoom) {
  let boxes = [], shown = null;
  function boxAt(event) {
    const bounds = canvas.getBoundingClientRect();
    const x = event.clientX - bounds.left;
    const row = Math.floor((event.clientY - bounds.top) / ROW_HEIGHT);
    return boxes.find(box => box.row === row && x >= box.x && x < box.x + box.width);
  }
  const canvas = element('canvas', {
    role: 'img', 'aria-label': 'Flame graph; the table below lists the same sites',
    onmousemove: event => boxAt(event) ? showTooltip(event, describe(boxAt(event))) : hideTooltip(),
    onmouseleave: hideTooltip,
    onclick: event => boxAt(event) && zoom(boxAt(event).node),
  });
  const node = element('div', {class: 'flame'}, canvas);
  function draw() {
    hideTooltip();
    if (!shown || !node.clientWidth) return;
    boxes = flameLayout(shown.tree, shown.focus, node.clientWidth);
    paintFlame(canvas, boxes, node.clientWidth, shown.search);
  }
  onWidth(node, draw);
  return {node, show(view) { shown = view; draw(); }};
}
