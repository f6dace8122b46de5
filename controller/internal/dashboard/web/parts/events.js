// A list of events, newest first.

import {h} from '../dom.js';
import {clock, sentence} from '../format.js';
import {badge, empty, hostLink, jobLink} from './layout.js';

// A message may begin with a name, which must stay as it is.
function words({message, host, user, job}) {
  const at = host ? message.indexOf(host) : -1;
  const text = at < 0
    ? [user && message.startsWith(user) ? message : sentence(message), host && [' · ', hostLink(host)]]
    : [sentence(message.slice(0, at)), hostLink(host), message.slice(at + host.length)];
  return [text, job && [' · ', jobLink(job)], user && ` · by ${user}`];
}

export function eventList(events) {
  if (events.length === 0) return empty('None so far.');
  return h('ol.events', events.map((event) => h('li', {'data-key': event.serial},
    h('time', {datetime: event.time}, clock(event.time)), badge(event.kind), h('span', words(event)))));
}
