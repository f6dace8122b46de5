// The cluster at a glance.

import {h, show} from '../dom.js';
import {fleet, watchFleet} from '../fleet.js';
import {blank, clock, count, energy, grams, money, number, percent, sentence, watts} from '../format.js';
import {eventList} from '../parts/events.js';
import {banner, card, command, heading, hostLinks, note, stat} from '../parts/layout.js';
import {hostTiles} from '../parts/tiles.js';
import {usageCharts} from '../parts/usage.js';

function notices({freeze, mode, faulty_hosts: faulty}) {
  return [
    freeze && banner('alert', `Since ${clock(freeze.since)} Hepor switches no host: ${freeze.cause}`),
    faulty.length > 0 && banner('alert', 'An administrator is needed for ', hostLinks(faulty, 8), '.'),
    mode === 'advise' && banner('advice', 'Hepor is in advise mode. It switches no host, and ',
      h('a', {href: '#/decisions'}, 'records what it would do'), '.'),
  ];
}

function powerStat({watts: drawn, always_on_watts: baseline}, status) {
  const unknown = status.hosts_with_unknown_watts;
  return stat('Power now', watts(drawn),
    drawn < baseline ? `${percent(1 - drawn / baseline)} below always-on` : `always-on: ${watts(baseline)}`,
    unknown > 0 && `, without ${count(unknown, 'host')} of unknown watts`);
}

function savingStats(savings, advising) {
  const saved = advising ? savings.advised : savings.saved;
  const title = (what) => `${what} ${advising ? 'it could have saved' : 'saved'}`;
  const baseline = savings.used.energy_joules + savings.saved.energy_joules;
  const co2 = saved.co2_grams !== null && `${grams(saved.co2_grams)} of CO₂`;
  return [
    stat(title('Energy'), energy(saved.energy_joules),
      baseline > 0 && `${percent(saved.energy_joules / baseline)} of always-on, estimated`),
    saved.cost === null
      ? stat(title('Money'), blank, co2 && `${co2}. `, 'Set a price with ', command('hepor tariff'))
      : stat(title('Money'), money(saved.cost, savings.currency),
        co2 ? `and ${co2}` : `${money(savings.used.cost, savings.currency)} was spent`),
  ];
}

export function overviewPage(live) {
  const [about, banners, stats] = [h('p.note'), h('div.stack'), h('div.stats')];
  const [baseline, decisions] = [h('div'), h('div')];
  const tiles = hostTiles();
  const usage = usageCharts(live, {height: 220});
  let status, savings;

  function showStats() {
    if (!status || !fleet.now) return;
    show(stats, powerStat(fleet.now, status), savingStats(savings, status.mode === 'advise'),
      stat('Jobs running', number(status.running_jobs),
        `${number(status.pending_jobs)} waiting, ${percent(fleet.now.load)} of cores reserved`));
  }

  watchFleet(live, (changed) => {
    tiles.update(changed);
    showStats();
  });
  live.every(2000, async (get) => {
    [status, savings] = await Promise.all([get('/status'), get('/savings')]);
    show(about, status.emulated_hosts > 0 && `${count(status.emulated_hosts, 'emulated host')} · `,
      `led by ${status.leader}`);
    show(banners, notices(status));
    show(baseline, note(sentence(savings.baseline)));
    showStats();
  });
  live.every(2000, async (get) => show(decisions, eventList(await get('/events', {limit: 5}))));

  return [
    heading('Overview', about), banners, stats, baseline, tiles.element,
    h('div.columns',
      card(['Power', usage.picker], usage.power),
      card(['Latest decisions', h('a', {href: '#/decisions'}, 'See all')], decisions)),
  ];
}
