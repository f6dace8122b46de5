// Keeps one page's figures fresh for as long as it is open and in sight.

import {call, Refusal} from './api.js';

// A slow answer is asked for less often, so that no page takes more than a small share of the leader's time.
const restPerWork = 4;

export class Live {
  #open = new AbortController();
  #nudge = new EventTarget();
  #troubles = new Map();
  #report;

  // report gets the Refusal that keeps the page from being fresh, or undefined once none does.
  constructor(report) {
    this.#report = report;
    document.addEventListener('visibilitychange', () => this.refresh(), {signal: this.signal});
  }

  get signal() {
    return this.#open.signal;
  }

  close() {
    this.#open.abort();
  }

  // refresh cuts every wait short.
  refresh() {
    this.#nudge.dispatchEvent(new Event('nudge'));
  }

  // every runs step now and from then on, until it returns false. Step reads with the function that it is given.
  // The result starts it afresh, and drops the answers that it was waiting for, as is needed when a filter changes.
  every(milliseconds, step) {
    let run;
    const restart = () => {
      run?.abort();
      run = new AbortController();
      this.#repeat(milliseconds, step, AbortSignal.any([this.signal, run.signal]));
    };
    restart();
    return restart;
  }

  async #repeat(milliseconds, step, signal) {
    const get = (path, query) => call('GET', path, {query, signal});
    for (let more = true, first = true; more !== false && !signal.aborted; first = false) {
      const began = performance.now();
      let rest = Math.max(milliseconds, 1000);
      try {
        if (first || !document.hidden) {
          more = await step(get);
          rest = milliseconds && Math.max(milliseconds, restPerWork * (performance.now() - began));
          this.#note(step);
        }
      } catch (error) {
        if (signal.aborted) return;
        if (!(error instanceof Refusal)) throw error;
        this.#note(step, error);
      }
      await this.#wait(rest);
    }
  }

  #note(step, trouble) {
    if (trouble) this.#troubles.set(step, trouble);
    else this.#troubles.delete(step);
    if (!this.signal.aborted) this.#report(this.#troubles.values().next().value);
  }

  #wait(milliseconds) {
    const over = new AbortController();
    return new Promise((resolve) => {
      setTimeout(resolve, milliseconds);
      this.#nudge.addEventListener('nudge', resolve, {signal: over.signal});
    }).then(() => over.abort());
  }
}
