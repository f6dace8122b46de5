// One job: its output, its receipt, and why it ran where it did.

import {call} from '../api.js';
import {h, show} from '../dom.js';
import {bytes, clock, count, duration, elapsed, energy, grams, money, number, size} from '../format.js';
import {ask} from '../parts/dialog.js';
import {badge, banner, card, empty, facts, heading, hostLink, hostLinks, note} from '../parts/layout.js';
import {outputCard} from '../parts/output.js';
import {serviceCards} from '../parts/service.js';
import {controls, mayRun} from '../session.js';

const mostAttempts = 30;

function cancelButton(live, job) {
  const onclick = () => ask({
    title: `Cancel job ${job.id}`, verb: 'Cancel the job', words: 'Its tasks are stopped, and do not run again.',
    async act() {
      await call('POST', `/jobs/${job.id}/cancel`);
      live.refresh();
      return `Job ${job.id} is cancelled.`;
    },
  });
  return h('button', {onclick}, 'Cancel');
}

function notices(job) {
  return [
    job.waiting && banner('pending', `Waiting: ${job.waiting}`),
    job.state === 'failed' && banner('failed', `Failed with exit code ${job.exit_code}`,
      job.outcome !== 'exited' && ` (${job.outcome})`, job.message && `: ${job.message}`),
  ];
}

const quoted = (word) => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function details(job) {
  return facts(
    ['Owner', job.owner],
    ['Command', job.spec?.command && h('code', job.spec.command.map(quoted).join(' '))],
    ['Image', job.spec?.image],
    ['Size', [job.tasks > 1 && `${count(job.tasks, 'task')} of `, size(job)]],
    ['Reserved', job.sizing?.shrunk && `${size(job.sizing.estimate)}, from ${count(job.sizing.runs, 'earlier run')}`],
    ['Stragglers', job.sizing?.stragglers?.length > 0 && `task ${job.sizing.stragglers.slice(0, 20).join(', ')}`],
    ['Array', job.array],
    ['Partition', job.partition?.join(', ')],
    ['Tasks', job.tasks > 1 && !job.ended &&
      `${number(job.running_tasks)} running, ${number(job.pending_tasks)} pending`],
    ['Hosts', job.hosts.length > 0 && hostLinks(job.hosts, 8)],
    ['Time limit', job.time_limit_s && duration(job.time_limit_s)],
    ['Submitted', clock(job.submitted)],
    ['Started', job.started && `${clock(job.started)}, after ${elapsed(job.submitted, job.started)}`],
    ['Ended', job.ended && clock(job.ended)]);
}

function placements({attempts, tasks}) {
  if (attempts.length === 0) return empty('No host has been chosen.');
  const line = (attempt) => h('li', {'data-key': attempt.id},
    h('time', clock(attempt.placed)),
    h('span', h('b', tasks > 1 ? `Task ${attempt.task} on ` : 'On ', hostLink(attempt.host)), ` as ${attempt.platform}`,
      attempt.moved_to ? [', then moved to ', hostLink(attempt.moved_to)]
        : attempt.result && !(attempt.result.outcome === 'exited' && attempt.result.exit_code === 0)
          && `, ${attempt.result.outcome} with code ${attempt.result.exit_code}`,
      [attempt.reason, attempt.move?.reason, attempt.move?.failure].filter(Boolean).map((words) => h('small', words))));
  return [h('ol.events.plain', attempts.slice(0, mostAttempts).map(line)),
    attempts.length > mostAttempts && note(`And ${number(attempts.length - mostAttempts)} more.`)];
}

function receiptOf(receipt, job) {
  const marked = (value, words, source) => value !== null && value !== undefined && [words, ' ', h('small', source)];
  return [
    facts(
      ['Energy', receipt.energy_joules === 0 && !job.ended ? 'none is settled yet'
        : marked(receipt.energy_joules, h('b', energy(receipt.energy_joules)), receipt.energy_source)],
      ['Cost', marked(receipt.cost, money(receipt.cost, receipt.currency), receipt.cost_source)],
      ['CO₂', marked(receipt.co2_grams, grams(receipt.co2_grams), receipt.co2_source)],
      ['Runtime', receipt.runtime_s && duration(receipt.runtime_s)],
      ['CPU time', receipt.cpu_s && duration(receipt.cpu_s)],
      ['Peak memory', receipt.peak_memory_bytes && bytes(receipt.peak_memory_bytes)],
      ['Moves', receipt.moves && number(receipt.moves)]),
    !job.ended && note('Energy is settled every five minutes, and when a task ends.'),
    receipt.emulated && note('Its hosts are emulated, so their watts come from a fleet file.'),
  ];
}

function contractOf({promised, booked_start: booked, change}, currency) {
  if (!promised) return note('No contract could be had, so the job joined the queue.');
  return card('Contract', facts(
    ['Start', clock(promised.start)],
    ['End', clock(promised.end)],
    ['Energy', energy(promised.energy_joules)],
    ['Cost', promised.cost !== null && money(promised.cost, currency)],
    ['CO₂', promised.co2_grams !== null && grams(promised.co2_grams)],
    ['Changed', change && [booked && `to ${clock(booked)}: `, change]]));
}

export function jobPage(live, id) {
  const [state, actions, banners] = [h('span.subtitle'), h('div.actions'), h('div.stack')];
  const [output, placed, receipt, contract, about] = [h('div'), h('div'), h('div'), h('div'), h('div')];

  live.every(1000, async (get) => {
    const job = await get(`/jobs/${id}/explanation`);
    show(state, h('bdi', job.name), badge(job.state));
    show(actions, !job.ended && mayRun() && controls(job) && cancelButton(live, job));
    show(banners, notices(job));
    show(about, details(job));
    show(placed, placements(job));
    if (!output.firstChild) {
      output.append(controls(job) ? outputCard(live, job)
        : card('Output', empty(`Only ${job.owner} and administrators may read it.`)));
    }
    const used = await get(`/jobs/${id}/receipt`);
    show(receipt, receiptOf(used, job));
    show(contract, job.contract && contractOf(job.contract, used.currency));
    return !job.ended;
  });

  return [
    heading(`Job ${id}`, state, actions), banners,
    h('div.columns',
      h('div.stack', serviceCards(live, id), output, card('Placement, and why', placed)),
      h('div.stack', card('Receipt', receipt), contract, card('Details', about))),
  ];
}
