// What Hepor has decided or advised, and why.

import {h} from '../dom.js';
import {eventList} from '../parts/events.js';
import {choice, heading} from '../parts/layout.js';
import {pagedList} from '../parts/paged.js';
import {isAdmin} from '../session.js';

const kinds = [['', 'All'], ['power', 'Power'], ['advice', 'Advised'], ['job', 'Jobs'], ['alert', 'Alerts']];

export function decisionsPage(live) {
  let kind = '';
  const list = pagedList(live, {
    path: '/events', query: () => ({kind}), cursorOf: (event) => event.serial,
    render: eventList,
  });
  const picker = choice('Kind', isAdmin() ? [...kinds, ['audit', 'Audit']] : kinds, (chosen) => {
    kind = chosen;
    list.reset();
  });
  return [heading('Decisions'), h('section.card', h('header', picker), list.element)];
}
