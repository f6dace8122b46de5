// One host: its state, its curve, its history and its tasks.

import {h, show} from '../dom.js';
import {blank, bytes, clock, count, duration, elapsed, energy, number, percent, sentence, watts} from '../format.js';
import {loadAxis} from '../parts/axes.js';
import {chart} from '../parts/chart.js';
import {eventList} from '../parts/events.js';
import {hostActions} from '../parts/hostactions.js';
import {badge, banner, card, empty, facts, heading, jobLink, note, stat, table} from '../parts/layout.js';
import {usageCharts} from '../parts/usage.js';

const mostTasks = 50;
const sources = {
  bmc: 'read by its BMC', hwmon: 'read by its meter', rapl: 'partly read by RAPL', estimated: 'estimated',
  unknown: 'unknown',
};
const origins = {
  typed: 'This curve was typed in.', learnt: 'This curve was learnt from readings.',
  guessed: 'This curve is a guess from the size of the host.',
};

function notices({fault, bmc_failure: bmc, drain, hold, why}) {
  const held = hold && `Held${hold.goal ? ` ${hold.goal}` : ''}${hold.until ? ` until ${clock(hold.until)}` : ''}`;
  return [
    fault && banner('alert', `Fault: ${fault}`),
    bmc && banner('alert', `The BMC cannot be read: ${bmc}`),
    drain && banner('drained', `Drained: ${drain}`),
    hold && banner('held', `${held}: ${hold.cause}`),
    why && !fault && !drain && !hold && banner('off', sentence(why)),
  ];
}

function stats(host) {
  return [
    stat('Power now', watts(host.watts), host.emulated ? 'emulated' : sources[host.watts_source],
      host.cap_watts && `, capped at ${watts(host.cap_watts)}`),
    stat('Load', host.stats ? percent(host.stats.load) : blank,
      `${number(host.reserved.cores)} of ${count(host.cores, 'core')} reserved`),
    stat('Energy used', energy(host.energy.total_joules), `${energy(host.energy.tasks_joules)} by tasks`),
    stat('Energy saved', energy(host.energy.saved_joules), 'against always-on, estimated'),
  ];
}

function details(host) {
  const {boot, off_watts: off} = host.power_model;
  const hottest = Math.max(...host.stats?.temperatures?.map(({celsius}) => celsius) ?? []);
  return facts(
    ['Power', `${host.power} for ${elapsed(host.since)}${host.power_inferred ? ', inferred' : ''}`],
    ['Agent', (host.power !== 'off' || host.agent !== 'silent') && host.agent],
    ['Hardware', [host.model, host.arch, host.mhz && `${number(host.mhz)} MHz`].filter(Boolean).join(', ')],
    ['Memory', `${bytes(host.reserved.memory_bytes)} of ${bytes(host.memory_bytes)} reserved`],
    ['GPUs', host.gpus > 0 && [`${host.reserved.gpus ?? 0} of ${host.gpus} reserved`,
      host.gpu_model && `, ${host.gpu_model}`]],
    ['FPGAs', host.fpgas > 0 && `${host.reserved.fpgas ?? 0} of ${host.fpgas} reserved`],
    ['Temperature', hottest > 0 && `${number(hottest)} °C`],
    ['Platforms', host.platforms.join(', ')],
    ['Labels', host.config.labels?.join(', ')],
    ['Groups', host.config.groups?.join(', ')],
    ['Switched by', host.config.control?.driver ?? 'nothing, so it stays on'],
    ['May sleep', !host.config.sleep ? 'no' : host.test.passed || host.emulated ? 'yes' : 'after a wake test'],
    ['Off', watts(off)],
    ['Boot', `${duration(boot.time_s)} at ${watts(boot.watts)}`]);
}

function curveOf(host) {
  const curve = host.power_model.watts ?? [];
  const now = host.stats && host.watts !== null ? [[host.stats.load, host.watts]] : [];
  return {from: 0, until: 1, series: [
    {name: 'Curve', style: 'area', points: curve.map((drawn, i) => [i / (curve.length - 1), drawn])},
    {name: 'Now', style: 'mark', points: now},
  ]};
}

function taskList(tasks, drained) {
  if (tasks.length === 0) return empty('It runs no task.');
  const columns = [['Job', (t) => jobLink(t.job, t.job)], ['Task', (t) => t.task], ['Platform', (t) => t.platform]];
  if (drained) columns.push(['The drain', (t) => t.stays ? `leaves it: ${t.stays}` : 'moves it']);
  return [table(columns, tasks.slice(0, mostTasks), (t) => `${t.job}.${t.task}`),
    tasks.length > mostTasks && note(`And ${number(tasks.length - mostTasks)} more.`)];
}

export function hostPage(live, name) {
  const [state, actions, banners, figures] = [h('span'), h('div.actions'), h('div.stack'), h('div.stats')];
  const [about, origin, tasks, events] = [h('div'), h('p.note'), h('div'), h('div')];
  const curve = chart({label: 'Watts against load', format: watts, xAxis: loadAxis, nothing: 'No curve yet.'});
  const usage = usageCharts(live, {host: name, height: 150});

  live.every(1000, async (get) => {
    const [host, running] = await Promise.all([get(`/hosts/${name}`), get(`/hosts/${name}/tasks`)]);
    show(state, badge(host.power));
    show(actions, hostActions(live, host));
    show(banners, notices(host));
    show(figures, stats(host));
    show(about, details(host));
    show(origin, origins[host.curve_origin]);
    show(tasks, taskList(running, host.drain));
    curve.show(curveOf(host));
  });
  live.every(3000, async (get) => show(events, eventList(await get('/events', {host: name, limit: 20}))));

  return [
    heading(name, state, actions), banners, figures,
    h('div.columns',
      h('div.stack', card(['History', usage.picker], usage.power, usage.load), card('Decisions', events)),
      h('div.stack', card('Power curve', curve.element, origin), card('Tasks', tasks), card('Details', about))),
  ];
}
