// Which frames a search finds. The graph and the table both mark these.

// What a frame can be found by; the second is how findings and the plain tables write it.
const searchTexts = frame => frame.searchTexts ??= [
  frame.name, frameLabel(frame), frame.file && `${frame.file}:${frame.line}`, frame.module,
  frame.language,
].filter(Boolean).map(text => text.toLowerCase());

// The ways to read a search, the most literal first.
function searchTests(text, findings) {
  const plain = text.trim().toLowerCase();
  // app.c:12 must not find app.c:120.
  const holds = /:\d+$/.test(plain) ? each => `${each})`.includes(`${plain})`)
    : each => each.includes(plain);
  const blamed = findings.filter(finding => finding.message?.toLowerCase().includes(plain))
    .map(finding => finding.function);
  let pattern = null;
  try {
    pattern = new RegExp(text, 'i');
  } catch {}
  return [
    frame => searchTexts(frame).some(holds),
    frame => blamed.includes(frame.name),
    frame => frame.place && plain.includes(frameLabel(frame).toLowerCase()),
    frame => pattern && searchTexts(frame).some(each => pattern.test(each)),
  ];
}

// Ignores case. Text is taken as a regular expression only if it finds nothing as it stands.
function makeSearch(text, findings) {
  if (!text.trim()) return null;
  let found = [];
  for (const test of searchTests(text, findings)) {
    found = frames.map(test);
    if (found.some(Boolean)) break;
  }
  return {frame: id => Boolean(found[id]), site: site => site.stack.some(id => found[id])};
}
