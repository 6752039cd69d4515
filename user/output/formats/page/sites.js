// The call sites: a flame graph and a table, which share a measure, a zoom and a search.

const sitesOf = kind => process => process.sites.filter(site => site.kind === kind);
const liveBytes = site => site.live_bytes;
const MEASURES = [
  {name: isDifference ? 'Heap gained' : 'Live heap', sites: sitesOf('heap'), weigh: liveBytes,
    help: 'Bytes allocated while memwatch watched, and not yet freed.'},
  isDifference && {name: 'Heap lost', sites: sitesOf('heap'), weigh: site => -site.live_bytes,
    format: value => bytes(-value), help: 'Sites that hold fewer bytes than in the base run.'},
  {name: 'At the peak', sites: process => process.peak?.sites ?? [], weigh: liveBytes,
    help: 'Live bytes when the heap was largest.'},
  {name: 'Growth', sites: process => process.sites, weigh: site => site.growth_bytes_per_second,
    format: rate, help: 'Heap and mapping sites that grow, by bytes a second.'},
  {name: 'Allocated', sites: sitesOf('heap'), weigh: site => site.sampled_bytes,
    help: 'Bytes asked for by the calls that memwatch saw, freed or not.'},
  {name: 'Mappings', sites: sitesOf('mapping'), weigh: liveBytes,
    help: 'Bytes that are still mapped, by the code that mapped them.'},
].filter(Boolean);

// Ignores case. What is not a valid regular expression is taken as plain text.
function makeSearch(text) {
  if (!text) return null;
  let pattern = null;
  try {
    pattern = new RegExp(text, 'i');
  } catch {}
  const plain = text.toLowerCase();
  const matches = name => name.toLowerCase().includes(plain) || Boolean(pattern?.test(name));
  const frame = ({name, place}) => matches(name) || matches(place ?? '');
  const found = frames.map(frame);
  return {frame, site: site => site.stack.some(id => found[id])};
}

const siteCount = ({length}) => `${length.toLocaleString('en')} site${length === 1 ? '' : 's'}`;
const frameText = frame => [frame.name, frame.place && quiet(`  ${frame.place}`)];

function siteRow(site) {
  const stack = element('ol', {class: 'stack'});
  const listFrames = () => stack.replaceChildren(
    ...[...site.stack.map(id => frames[id]), ...site.truncated ? [TRUNCATED] : []]
      .map(frame => element('li', {}, frameText(frame))));
  const headline = element('summary', {}, site.suspect && badge('suspect'),
    frameText(frames[site.stack[site.headline]] ?? OTHER_SITES),
    element('span', {class: 'callers'}, site.stack.slice(site.headline + 1, site.headline + 4)
      .map(id => ` ← ${withoutParameters(frames[id].name)}`)));
  return cells(
    amount(site.live_bytes, site.estimated),
    site.kind === 'heap' ? amount(site.live_blocks, site.estimated, count)
      : amount(site.resident_bytes, site.estimated),
    rate(site.growth_bytes_per_second), amount(site.samples, false, count),
    amount(site.sampled_bytes),
    element('details', {class: 'name', ontoggle: listFrames}, headline, stack));
}

function siteTable(sites) {
  const kinds = new Set(sites.map(site => site.kind));
  const first = kinds.size > 1 ? ['Live or mapped', 'Blocks or resident']
    : kinds.has('mapping') ? ['Mapped', 'Resident'] : ['Live', 'Blocks'];
  return table([...first, 'Growth', 'Calls seen', 'Asked for', 'Site'], sites, siteRow);
}

function sitesSection(process) {
  const measures = MEASURES.map(measure => ({
    format: value => amount(value), ...measure,
    sites: measure.sites(process).filter(site => measure.weigh(site) > 0),
  }));
  const view = {measure: measures.find(each => each.sites.length), inverted: false, search: null};
  if (!view.measure) {
    return section('sites', 'Call sites', note(isDifference ? 'No site changed.'
      : reasonFor(process, 'sites') ?? process.tracing.reason ?? 'No allocation was seen.'));
  }
  const figure = (value, estimated) => (estimated ? '~' : '') + view.measure.format(value);
  const share = (value, estimated) =>
    `${figure(value, estimated)} (${percent(value, view.tree.root.value)})`;

  const flame = flameGraph(({node, hidden}) => hidden
    ? [`${count(hidden.length)} functions too small to draw`, quiet('Zoom in, or search the table')]
    : [nameText(node.frame.name), node.frame.module && quiet(node.frame.module),
      `${share(node.value, node.estimated)} from ${siteCount(node.sites)}`],
  focus => update({focus}));
  const tabs = measures.map(measure => fill(
    element('button', {onclick: () => rebuild({measure})}, measure.name),
    measure.sites.length ? {} : {disabled: '', title: 'Nothing to show'}, []));
  const invert = element(
    'button', {onclick: () => rebuild({inverted: !view.inverted})}, 'Innermost first');
  const reset = element('button', {onclick: () => update({focus: view.tree.root})}, 'Reset zoom');
  const search = element('input', {
    type: 'search', placeholder: 'Search functions and files', 'aria-label': 'Search',
    oninput: () => update({search: makeSearch(search.value)}),
  });
  const help = note(), list = element('div');
  const status = element('p', {id: 'selection', role: 'status'});

  function rebuild(change) {
    const {measure, inverted} = Object.assign(view, change);
    measure.sites.sort((a, b) => b.suspect - a.suspect || measure.weigh(b) - measure.weigh(a));
    const tree = flameTree(measure.sites, measure.weigh, inverted);
    tabs.forEach((tab, index) => tab.setAttribute('aria-pressed', measures[index] === measure));
    invert.setAttribute('aria-pressed', inverted);
    help.textContent = `${measure.help} Click to zoom. Colours are modules; red is suspect.`;
    update({tree, focus: tree.root});
  }

  function update(change) {
    const {focus, search, measure} = Object.assign(view, change);
    const sites = search ? focus.sites.filter(search.site) : focus.sites;
    const total = sites.reduce((sum, site) => sum + measure.weigh(site), 0);
    reset.disabled = !focus.parent;
    status.replaceChildren(element('span', {},
      element('b', {}, share(total, sites.some(site => site.estimated))),
      ` from ${siteCount(sites)}`,
      focus.parent && [' through ', nameText(focus.frame.name)], search && ' matching the search'));
    list.replaceChildren(siteTable(sites));
    flame.show(view);
  }

  rebuild({});
  const toolbar = element('div', {class: 'toolbar'}, tabs, search, invert, reset);
  return section('sites', 'Call sites', toolbar, help, flame.node, status, list);
}
