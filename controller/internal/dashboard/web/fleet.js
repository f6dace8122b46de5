// The browser's copy of every host's tile. It outlasts a page, and after the first answer only changes are fetched.

const byName = new Intl.Collator('en', {numeric: true});

export const powers = ['on', 'booting', 'stopping', 'off', 'unknown'];

export const fleet = {version: '', tiles: [], now: null};

let places = new Map();

// watchFleet calls changed with the tiles that have changed, or with null if the list itself is new to the caller.
export function watchFleet(live, changed) {
  let first = true;
  live.every(1000, async (get) => {
    const answer = await get('/dashboard/tiles', {since: fleet.version});
    if (answer.whole) {
      fleet.tiles = answer.tiles.sort((a, b) => byName.compare(a.name, b.name));
      places = new Map(fleet.tiles.map((tile, i) => [tile.name, i]));
    } else {
      answer.tiles.forEach((tile) => fleet.tiles[places.get(tile.name)] = tile);
    }
    Object.assign(fleet, {version: answer.version, now: answer.now});
    changed(answer.whole || first ? null : answer.tiles);
    first = false;
  });
}

export const needsAttention = (tile) => tile.mark === 'fault' || tile.mark === 'silent' || tile.power === 'unknown';
