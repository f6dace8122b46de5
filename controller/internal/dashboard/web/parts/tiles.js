// A tile for each host. A few are cards. Many are cells in blocks of a hundred, of which a browser draws only those in
// sight. Either way the tiles are one stop for Tab, and the arrow keys move among them.

import {h, show} from '../dom.js';
import {fleet, needsAttention} from '../fleet.js';
import {blank, count, number, percent, watts} from '../format.js';
import {fleetFilter} from './fleetfilter.js';
import {badge, card, command, empty, meter} from './layout.js';

const mostCards = 48;
const blockSide = 10;
const markWords = {advised: 'would sleep'};

export const markBadge = (tile) => tile.mark && badge(tile.mark, markWords[tile.mark]);
export const wattsOf = (tile) => tile.watts < 0 ? blank : watts(tile.watts);

function describe(tile) {
  const use = tile.power === 'on' && `${percent(tile.load ?? 0)} busy, ${count(tile.tasks ?? 0, 'task')}`;
  return `${tile.name}: ${[tile.power, markWords[tile.mark] ?? tile.mark, use, tile.watts >= 0 && watts(tile.watts)]
    .filter(Boolean).join(', ')}`;
}

function paintCard(link, tile) {
  const on = tile.power === 'on';
  show(link,
    h('span.row', h('b', {title: tile.name}, tile.name), badge(tile.power)),
    h('span.row', h('span.watts', wattsOf(tile)), markBadge(tile)),
    meter(tile.load ?? 0, 'Load'),
    h('span.row.small', h('span', on ? `${percent(tile.load ?? 0)} busy` : ''),
      h('span', on ? `${number(tile.reserved ?? 0)} of ${count(tile.cores, 'core')}` : count(tile.cores, 'core'))));
}

function paintCell(link, tile) {
  link.dataset.load = Math.ceil((tile.load ?? 0) * 4);
  link.setAttribute('aria-label', describe(tile));
}

function blocksOf(links) {
  const size = blockSide * blockSide;
  return Array.from({length: Math.ceil(links.length / size)}, (_, i) =>
    h('div.block', h('span', links[i * size].dataset.host), links.slice(i * size, (i + 1) * size)));
}

export function hostTiles() {
  const grid = h('div', {role: 'group', 'aria-label': 'Hosts', onkeydown: move, onpointerover: point});
  grid.addEventListener('focusin', point);
  const readout = h('p.note');
  const filter = fleetFilter(() => update(null));
  let links = new Map();
  let dense = false;
  let stop;

  function paint(link, tile) {
    link.dataset.power = tile.power;
    link.dataset.mark = needsAttention(tile) ? 'attention' : tile.mark ?? '';
    (dense ? paintCell : paintCard)(link, tile);
  }

  function arrange(tiles) {
    const focused = grid.contains(document.activeElement);
    const kept = dense === tiles.length > mostCards ? links : new Map();
    dense = tiles.length > mostCards;
    links = new Map(tiles.map(({name}) =>
      [name, kept.get(name) ?? h('a', {href: `#/hosts/${name}`, 'data-host': name, tabindex: -1})]));
    tiles.filter(({name}) => !kept.has(name)).forEach((tile) => paint(links.get(tile.name), tile));
    const all = [...links.values()];
    grid.className = dense ? 'cells' : 'tiles';
    grid.replaceChildren(...dense ? blocksOf(all) : all);
    setStop(links.get(stop?.dataset.host) ?? all[0]);
    if (focused) stop?.focus({preventScroll: true});
    show(readout, dense && 'The stronger the green, the busier. Point at a host to see its figures.');
    if (fleet.tiles.length === 0) grid.append(empty('No host has joined. See ', command('hepor join-token')));
    else if (tiles.length === 0) grid.append(empty('No host matches.'));
  }

  function update(changed) {
    const tiles = filter.apply();
    (changed ?? tiles).forEach((tile) => links.has(tile.name) && paint(links.get(tile.name), tile));
    if (!changed || tiles.length !== links.size || tiles.some(({name}) => !links.has(name))) arrange(tiles);
  }

  function setStop(link) {
    if (stop) stop.tabIndex = -1;
    stop = link;
    if (stop) stop.tabIndex = 0;
  }

  function point(event) {
    if (dense && event.target.dataset.host) show(readout, event.target.getAttribute('aria-label'));
  }

  function move(event) {
    const all = [...links.values()];
    const row = dense ? blockSide : all.filter((link) => link.offsetTop === all[0].offsetTop).length;
    const step = {
      ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row, PageUp: -row * blockSide, PageDown: row * blockSide,
      Home: -all.length, End: all.length,
    }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    setStop(all[Math.min(Math.max(all.indexOf(event.target) + step, 0), all.length - 1)]);
    stop.focus();
  }

  return {element: card(['Hosts', filter.element], grid, readout), update};
}
