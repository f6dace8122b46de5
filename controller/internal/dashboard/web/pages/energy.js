// Power and load over time with the forecast, and who used the energy.

import {h, show} from '../dom.js';
import {energy, grams, money, percent, sentence} from '../format.js';
import {card, choice, empty, heading, hostLink, jobLink, meter, note, table} from '../parts/layout.js';
import {tariffCards} from '../parts/tariff.js';
import {usageCharts} from '../parts/usage.js';

const mostRows = 25;
const groupings = [['user', 'By user'], ['job', 'By job'], ['host', 'By host']];
const periods = [[1, 'Day'], [7, 'Week'], [30, 'Month']];

const others = {idle: 'Idle hosts', off: 'Sleeping hosts', switching: 'Boots and shutdowns', other: 'Others'};

function nameOf({kind, name, job}) {
  if (kind === 'total') return h('b', 'Total');
  if (kind === 'host') return hostLink(name);
  if (kind === 'job') return jobLink(job, name);
  return kind === 'user' ? name : h('i', others[kind] ?? kind);
}

function reportOf({rows, total, saved, currency, baseline}, by) {
  if (!(total.energy_joules > 0)) return empty('Nothing is settled for this time yet.');
  const share = (row) => row.energy_joules / total.energy_joules;
  const columns = [
    [sentence(by), nameOf, 'name'],
    ['Share', (row) => h('span.gauge', meter(share(row), 'Share'), percent(share(row))), 'wide'],
    ['Energy', (row) => energy(row.energy_joules), 'figure'],
    ['Cost', (row) => money(row.cost, currency), 'figure'],
    ['CO₂', (row) => grams(row.co2_grams), 'figure'],
  ];
  return [
    table(columns, [...rows, {...total, kind: 'total'}]),
    total.without_cost_joules > 0 && note(`The cost leaves out ${energy(total.without_cost_joules)} that had no price.`),
    total.without_co2_joules > 0 && note(`The CO₂ leaves out ${energy(total.without_co2_joules)} that had no intensity.`),
    note(`${energy(saved.energy_joules)} was saved in this time. ${sentence(baseline)}`),
  ];
}

export function energyPage(live) {
  const usage = usageCharts(live, {height: 220});
  const report = h('div');
  const wanted = {by: 'user', days: 1};
  const restart = live.every(10e3, async (get) => {
    const from = new Date(Date.now() - wanted.days * 864e5).toISOString();
    show(report, reportOf(await get('/report', {by: wanted.by, from, limit: mostRows}), wanted.by));
  });
  const set = (key) => (value) => {
    wanted[key] = value;
    restart();
  };
  return [
    heading('Energy', h('div.actions', usage.picker)),
    card('Power', usage.power),
    card('Load', usage.load,
      note('The forecast is learnt from the past of this cluster. Its bound is meant to hold 19 times in 20.')),
    card(['Where it went', h('div.filters', choice('Group', groupings, set('by')),
      choice('Period of the report', periods, set('days')))], report),
    tariffCards(live),
  ];
}
