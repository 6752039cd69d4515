// What the page shows is kept after the # of its address, so that reload, Back and links work.

const address = {
  get(key) {
    return new URLSearchParams(location.hash.slice(1)).get(key) ?? '';
  },
  // An empty value is left out. With `replace`, Back skips the change.
  set(changes, {replace = false} = {}) {
    const fields = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(changes)) {
      if (value) fields.set(key, value);
      else fields.delete(key);
    }
    if (`${fields}` === location.hash.slice(1)) return;
    history[replace ? 'replaceState' : 'pushState'](null, '', `#${fields}`);
    showAddress();
  },
};
