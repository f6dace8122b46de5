// Everybody's jobs, newest first.

import {h} from '../dom.js';
import {clock, elapsed, energySoFar, number} from '../format.js';
import {adviceList} from '../parts/advice.js';
import {badge, choice, command, empty, heading, hostLinks, jobLink, table} from '../parts/layout.js';
import {pagedList} from '../parts/paged.js';
import {serviceList} from '../parts/service.js';
import {me} from '../session.js';

const columns = [
  ['ID', (job) => job.id, 'quiet'],
  ['Name', (job) => [jobLink(job.id, job.name.trim() || undefined), job.waiting && h('small', job.waiting)], 'name'],
  ['State', (job) => badge(job.state)],
  ['Owner', (job) => job.owner, 'wide'],
  ['Hosts', (job) => hostLinks(job.hosts, 2), 'wide'],
  ['Cores', (job) => [job.tasks > 1 && `${number(job.tasks)} × `, number(job.cores)], 'figure wide'],
  ['Submitted', (job) => clock(job.submitted), 'figure wide'],
  ['Ran', (job) => elapsed(job.started, job.ended), 'figure wide'],
  ['Energy', (job) => energySoFar(job.energy_joules, job.state === 'running'), 'figure'],
];

const states = [['', 'All'], ['running', 'Running'], ['pending', 'Pending'], ['failed', 'Failed']];

export function jobsPage(live) {
  const query = {all: true};
  const list = pagedList(live, {
    path: '/jobs', query: () => query, cursorOf: (job) => job.id,
    render: (jobs) => jobs.length > 0 ? table(columns, jobs, (job) => job.id)
      : query.state || query.user ? empty('No job matches.')
      : empty('No jobs yet. Try ', command('hepor run -- uname -a')),
  });
  const by = (key) => (value) => {
    query[key] = value;
    list.reset();
  };
  return [heading('Jobs'), serviceList(live), h('section.card',
    h('header', choice('State', states, by('state')),
      choice('Owner', [['', 'Everybody'], [me.name, 'Mine']], by('user'))),
    list.element), adviceList(live)];
}
