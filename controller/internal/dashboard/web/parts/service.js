// Services: the list of all, and one's replicas with its load and forecast.

import {h, show} from '../dom.js';
import {blank, clock, energySoFar, number, sentence} from '../format.js';
import {chart} from './chart.js';
import {badge, card, hostLinks, jobLink, note, table} from './layout.js';
import {forecastLine, pointsOf} from './usage.js';

const mostRows = 50;

const loadOf = ({load}) => load === null ? blank : number(load);
const more = (rows) => rows.length > mostRows && note(`And ${number(rows.length - mostRows)} more.`);

const serviceColumns = [
  ['Name', (s) => [jobLink(s.id, s.name), (s.halted || s.waiting) && h('small', s.halted || s.waiting)], 'name'],
  ['Replicas', (s) => [
    badge(s.healthy_replicas >= s.min_replicas ? 'healthy' : 'pending', `${s.healthy_replicas} healthy`),
    s.updating && [' ', badge('pending', 'updating')]]],
  ['Bounds', (s) => `${s.min_replicas} to ${s.max_replicas}`, 'wide'],
  ['Owner', (s) => s.owner, 'wide'],
  ['Load', loadOf, 'figure wide'],
  ['Energy', (s) => energySoFar(s.energy_joules, true), 'figure'],
];

// serviceList stays empty while there are no services.
export function serviceList(live) {
  const element = h('div');
  live.every(3000, async (get) => {
    const services = await get('/services');
    show(element, services.length > 0 &&
      card('Services', table(serviceColumns, services.slice(0, mostRows), (s) => s.id), more(services)));
  });
  return element;
}

const replicaColumns = [
  ['No.', (r) => r.task, 'quiet'],
  ['State', (r) => badge(r.state)],
  ['Host', (r) => [hostLinks(r.host && [r.host]), h('small', sentence(r.trouble || r.cause))], 'name'],
  ['Since', (r) => clock(r.started), 'figure wide'],
  ['Load', loadOf, 'figure'],
];

function loadSeries({history, forecast, capacity, load, step_s: step}) {
  const now = Date.now();
  const past = [...pointsOf(history, 'peak').filter(([x]) => x < now), ...load === null ? [] : [[now, load]]];
  const from = Math.min(past[0]?.[0] ?? now, now - 60e3);
  const horizon = pointsOf(forecast, 'peak').at(-1)?.[0] ?? now;
  const until = Math.max(now, Math.min(now + (now - from) / 4, horizon));
  const coming = (key) => past.length > 0 ? forecastLine(past.at(-1), pointsOf(forecast, key), until) : [];
  return {from, now, until, series: [
    {name: 'Peak load', style: 'area second', points: past, gap: step * 2500},
    {name: 'Capacity now', style: 'baseline', points: [[from, capacity], [until, capacity]]},
    {name: 'Forecast', style: 'forecast', points: coming('peak')},
    {name: 'At most', style: 'band', points: coming('upper')},
  ]};
}

// serviceCards fills its element only if the job is a service that runs.
export function serviceCards(live, id) {
  const [element, replicas, unit] = [h('div.stack'), h('div'), h('span.note')];
  const load = chart({label: 'Load of the service', format: number, height: 170});
  live.every(2000, async (get) => {
    const service = (await get('/services')).find((one) => one.id === id);
    if (!service) {
      element.replaceChildren();
      return false;
    }
    if (!element.firstChild) element.append(card(['Load', unit], load.element), card('Replicas', replicas));
    show(replicas, table(replicaColumns, service.replicas.slice(0, mostRows), (r) => r.task), more(service.replicas));
    const answer = await get(`/jobs/${id}/load`);
    show(unit, answer.unit);
    load.show(loadSeries(answer));
  });
  return element;
}
