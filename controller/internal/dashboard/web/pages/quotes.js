// Open quotes, each with the contracts of which one may be accepted.

import {call} from '../api.js';
import {h, show} from '../dom.js';
import {clock, count, elapsed, energy, grams, money, percent, sentence} from '../format.js';
import {ask} from '../parts/dialog.js';
import {badge, card, command, empty, facts, heading, hostLinks, note} from '../parts/layout.js';
import {mayRun} from '../session.js';

const kinds = {now: 'Start now', delayed: 'Start later', resized: 'Another size'};

function accept(live, quote, contract) {
  ask({
    title: 'Accept this contract', verb: 'Accept',
    words: [h('bdi', quote.name), ` is submitted, to start at ${clock(contract.start)} on about `,
      `${energy(contract.energy_joules)}.`],
    async act() {
      // A contract that no longer holds is refused, and a fresh quote takes the place of its own.
      const {job} = await call('POST', `/contracts/${encodeURIComponent(contract.id)}/accept`)
        .finally(() => live.refresh());
      location.hash = `#/jobs/${job}`;
      return `Accepted, as job ${job}.`;
    },
  });
}

function offer(live, quote, contract) {
  const change = (saved) => Math.abs(saved) >= 0.5 &&
    h('small', {class: saved > 0 && 'good'}, ` ${percent(Math.abs(saved) / 100)} ${saved > 0 ? 'less' : 'more'}`);
  const {saving = {}} = contract;
  return h('div.offer', {'data-key': contract.id, class: contract.best && 'best'},
    h('h3', kinds[contract.kind] ?? contract.kind, contract.late && badge('failed', 'too late'),
      contract.best && badge('on', 'best')),
    facts(
      ['Energy', [h('b', energy(contract.energy_joules)), change(saving.energy_percent)]],
      ['Cost', contract.cost !== null && [money(contract.cost, quote.currency), change(saving.cost_percent)]],
      ['CO₂', contract.co2_grams !== null && [grams(contract.co2_grams), change(saving.co2_percent)]],
      ['Starts', clock(contract.start)],
      ['Ends', clock(contract.end)],
      ['Size', [contract.tasks > 1 && `${count(contract.tasks, 'task')} of `, count(contract.cores, 'core')]],
      ['Hosts', hostLinks(contract.hosts)]),
    mayRun() &&
      h('button', {class: contract.best && 'primary', onclick: () => accept(live, quote, contract)}, 'Accept'));
}

export function quotesPage(live) {
  const list = h('div.stack');
  live.every(1500, async (get) => {
    const quotes = await get('/quotes');
    show(list, quotes.map((quote) => card(
      [h('bdi', quote.name), h('span.note', `for ${quote.owner} · open for ${elapsed(new Date(), quote.expires)}`)],
      h('div.offers', quote.contracts.map((contract) => offer(live, quote, contract))),
      quote.notes?.length > 0 && note(quote.notes.map((words) => `${sentence(words)}. `)))),
    quotes.length === 0 && h('section.card', empty('No quote is open. A job that can wait may cost less. Ask with ',
      command('hepor quote --flexible 6h job.yaml'))));
  });
  return [heading('Quotes'), list];
}
