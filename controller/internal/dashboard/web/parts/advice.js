// Jobs that ask for more than they use, or for less than they need.

import {h, show} from '../dom.js';
import {energy, number, size} from '../format.js';
import {badge, card, command, note, table} from './layout.js';

const mostRows = 10;

const columns = [
  ['Job', (a) => [a.name, h('small', a.owner)], 'name'],
  ['Asks for', (a) => a.verdict === 'too-much' ? badge('pending', 'too much') : badge('failed', 'too little'), 'wide'],
  ['Asked', (a) => size(a.asked)],
  ['Used', (a) => size(a.used), 'wide'],
  ['Better', (a) => h('b', size(a.suggested))],
  ['At stake', (a) => energy(a.at_stake_joules), 'figure wide'],
];

// adviceList stays empty while there is no advice.
export function adviceList(live) {
  const element = h('div');
  live.every(15e3, async (get) => {
    const advice = await get('/advice');
    show(element, advice.length > 0 && card('Advice on sizes', table(columns, advice.slice(0, mostRows)),
      advice.length > mostRows && note(command('hepor advise'), ` lists ${number(advice.length - mostRows)} more.`)));
  });
  return element;
}
