// All hosts as a table, a page at a time.

import {h, show} from '../dom.js';
import {watchFleet} from '../fleet.js';
import {blank, number, percent} from '../format.js';
import {fleetFilter} from '../parts/fleetfilter.js';
import {badge, choice, empty, heading, hostLink, meter, pager, table} from '../parts/layout.js';
import {markBadge, wattsOf} from '../parts/tiles.js';

const pageSize = 50;

const columns = [
  ['Host', (tile) => hostLink(tile.name)],
  ['Power', (tile) => [badge(tile.power), ' ', markBadge(tile)]],
  ['Load', (tile) => tile.power === 'on'
    ? h('span.gauge', meter(tile.load ?? 0, 'Load'), percent(tile.load ?? 0)) : blank],
  ['Cores reserved', (tile) => `${number(tile.reserved ?? 0)} of ${number(tile.cores)}`, 'figure wide'],
  ['Tasks', (tile) => number(tile.tasks ?? 0), 'figure wide'],
  ['Watts', wattsOf, 'figure'],
];

export function hostsPage(live) {
  const [list, controls] = [h('div'), h('div')];
  const filter = fleetFilter(() => turn(0));
  let order = '';
  let first = 0;

  function turn(to) {
    let tiles = filter.apply();
    if (order) tiles = tiles.toSorted((a, b) => (b[order] ?? 0) - (a[order] ?? 0));
    first = to < tiles.length ? to : 0;
    const page = tiles.slice(first, first + pageSize);
    const end = first + page.length;
    show(list, page.length > 0 ? table(columns, page, (tile) => tile.name) : empty('No host matches.'));
    show(controls, pager(first > 0 && (() => turn(first - pageSize)), end < tiles.length && (() => turn(end)),
      `${number(first + 1)} to ${number(end)} of ${number(tiles.length)}`));
  }

  watchFleet(live, () => turn(first));
  const sorting = choice('Order', [['', 'By name'], ['watts', 'By watts'], ['load', 'By load']], (key) => {
    order = key;
    turn(0);
  });
  return [heading('Hosts'), h('section.card', h('header', sorting, filter.element), list, controls)];
}
