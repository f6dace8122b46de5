// Line icons, on a grid of 24.

import {h} from '../dom.js';

const shapes = {
  overview: 'M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z',
  hosts: 'M4 5h16v6H4zM4 14h16v6H4zM7.5 8h.5M7.5 17h.5',
  jobs: 'M3.5 5h17v14h-17zM7 9.5l3 2.5l-3 2.5M13 15h4',
  quotes: 'M4 4h8l8.5 8.5l-8 8L4 12zM8.5 8.5h.1',
  energy: 'M13.5 3L5 13.5h6L10.5 21L19 10.5h-6z',
  decisions: 'M12 21v-8L6 7M12 13l6-6M5 11V6h5M19 11V6h-5',
  theme: 'M20 14.5A8.5 8.5 0 1 1 9.5 4A7 7 0 0 0 20 14.5z',
  leave: 'M10 4H5v16h5M10 12h10M16 8l4 4l-4 4',
};

export function icon(name) {
  return h('svg.icon', {viewBox: '0 0 24 24', 'aria-hidden': 'true'}, h('path', {d: shapes[name]}));
}
