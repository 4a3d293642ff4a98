// Counts time while the page is visible and the person active, and reports the running total.
import { call, outcomeUrl, SignedOut } from "./api.js";

const REPORT_EVERY_MS = 10000;
// A longer gap between ticks means that the computer slept.
const LONGEST_TICK_MS = 5000;

export class Clock {
  seconds = 0;
  #running = false;
  #visible = !document.hidden;
  #tickedAt = performance.now();
  #activeAt = performance.now();
  #idleMs = document.getElementById("surface").dataset.idleMinutes * 60000;
  // randomUUID needs https, which a closed hospital network may not have.
  #sitting = [...crypto.getRandomValues(new Uint8Array(16))]
    .map((byte) => byte.toString(16).padStart(2, "0"))
    .join("");

  constructor(activity, onReport = () => {}) {
    Object.assign(this, { activity, onReport });
    for (const name of ["keydown", "pointerdown", "pointermove", "wheel"]) {
      addEventListener(name, () => (this.#activeAt = this.tick()), { passive: true, capture: true });
    }
    document.addEventListener("visibilitychange", () => {
      this.#activeAt = this.tick();
      this.#visible = !document.hidden;
      this.report();
    });
    addEventListener("pagehide", () => this.report());
    setInterval(() => this.tick(), 1000);
    setInterval(() => this.#visible && this.report(), REPORT_EVERY_MS);
    this.report();
  }

  tick() {
    const now = performance.now();
    if (this.#running && this.#visible) {
      const until = Math.min(now, this.#activeAt + this.#idleMs, this.#tickedAt + LONGEST_TICK_MS);
      this.seconds += Math.max(0, until - this.#tickedAt) / 1000;
    }
    return (this.#tickedAt = now);
  }

  get running() {
    return this.#running;
  }

  set running(value) {
    this.tick();
    this.#running = value;
  }

  async report() {
    this.tick();
    const body = { sitting: this.#sitting, seconds: this.seconds, activity: this.activity };
    try {
      this.onReport(await call(outcomeUrl("time"), body));
      document.body.classList.remove("signed-out");
    } catch (error) {
      // The next report carries the same time again.
      if (error instanceof SignedOut) document.body.classList.add("signed-out");
    }
  }
}
