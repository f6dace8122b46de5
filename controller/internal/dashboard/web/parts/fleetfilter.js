// Narrows the hosts by name and state. Its buttons are also the legend, and count the hosts in each state.

import {h, show} from '../dom.js';
import {fleet, needsAttention, powers} from '../fleet.js';
import {number} from '../format.js';
import {search} from './layout.js';

const states = [
  ...powers.map((power) => [power, (tile) => tile.power === power]),
  ...['drained', 'held'].map((mark) => [mark, (tile) => tile.mark === mark]),
  ['attention', needsAttention, 'in trouble'],
];

export function fleetFilter(changed) {
  const chips = h('div.chips', {role: 'group', 'aria-label': 'Show only'});
  let part = '';
  let only = null;

  function chip([state, admits, words = state], tiles) {
    const amount = tiles.filter(admits).length;
    const onclick = () => {
      only = only === admits ? null : admits;
      changed();
    };
    const hidden = amount === 0 && only !== admits && state !== 'on' && state !== 'off';
    return h('button', {'data-state': state, 'aria-pressed': String(only === admits), hidden, onclick},
      `${number(amount)} ${words}`);
  }

  return {
    element: h('div.filters', chips, search('Find a host', (text) => {
      part = text.toLowerCase();
      changed();
    })),
    // apply returns the tiles that pass, and brings the counts up to date.
    apply() {
      const named = fleet.tiles.filter((tile) => tile.name.includes(part));
      show(chips, states.map((state) => chip(state, named)));
      return only ? named.filter(only) : named;
    },
  };
}
