// What a kilowatt hour costs and emits in the coming day.

import {h} from '../dom.js';
import {grams, money} from '../format.js';
import {chart} from './chart.js';
import {card} from './layout.js';

const hour = 3600e3;

// A rate holds for its whole hour.
const stairs = (hours) => hours.flatMap(({time, value}) =>
  [[Date.parse(time), value], [Date.parse(time) + hour - 1, value]]);

// tariffCards stays empty while no tariff is set.
export function tariffCards(live) {
  const element = h('div.columns.even');
  let currency;
  const quantities = [['price', 'Price', (rate) => money(rate, currency)], ['carbon', 'CO₂', grams]]
    .map(([key, name, format]) => {
      const picture = chart({label: `${name} of a kWh`, format, height: 150});
      return {key, picture, card: card(`${name} of a kWh`, picture.element)};
    });
  live.every(60e3, async (get) => {
    const tariff = await get('/tariff');
    currency = tariff.currency;
    for (const {key, picture, card} of quantities) {
      const hours = tariff[key]?.hours ?? [];
      if (hours.length === 0) {
        card.remove();
        continue;
      }
      if (!card.isConnected) element.append(card);
      picture.show({
        from: Date.parse(hours[0].time), now: Date.now(), until: Date.parse(hours.at(-1).time) + hour,
        series: [
          {name: 'Known', style: 'area', gap: hour, points: stairs(hours.filter((one) => !one.forecast))},
          {name: 'Forecast', style: 'forecast', gap: hour, points: stairs(hours.filter((one) => one.forecast))},
        ],
      });
    }
  });
  return element;
}
