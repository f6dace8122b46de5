// A list that the API gives newest first, a page at a time.

import {h, show} from '../dom.js';
import {pager} from './layout.js';

const pageSize = 50;

// query returns the filters, cursorOf gives an item's "before", and render the elements for a page of items.
export function pagedList(live, {path, query, cursorOf, render}) {
  const [list, controls] = [h('div'), h('div')];
  let cursors = [];
  const go = (next) => {
    cursors = next;
    restart();
  };
  const restart = live.every(1500, async (get) => {
    const found = await get(path, {...query(), before: cursors.at(-1), limit: pageSize + 1});
    const items = found.slice(0, pageSize);
    show(list, render(items));
    show(controls, pager(
      cursors.length > 0 && (() => go(cursors.slice(0, -1))),
      found.length > pageSize && (() => go([...cursors, cursorOf(items.at(-1))])),
      `Page ${cursors.length + 1}`));
  });
  return {element: h('div', list, controls), reset: () => go([])};
}
