/**
 * A copy of the store that lags. It takes over one whole state at a time, and `capture` says what a state is.
 * A WAIT is answered once it has all that the primary had when the WAIT arrived.
 */
export class Replica {
  /** The newest state that has reached it, and when that was the primary's. */
  state;
  asOf;
  isCutOff = false;
  /** Milliseconds that are added to each transfer. */
  slowness = 0;

  #clock;
  #capture;
  #lag;
  #written = 0;
  #received = 0;
  #transfer;
  #waits = new Set();

  constructor(clock, capture, lag) {
    this.#clock = clock;
    this.#capture = capture;
    this.#lag = lag;
    this.state = capture();
    this.asOf = clock.now;
  }

  get isBehind() {
    return this.#received < this.#written;
  }

  noteWrite() {
    this.#written++;
    this.#catchUp();
  }

  get isWell() {
    return !this.isCutOff && !this.slowness;
  }

  /** Calls `answer` with the number of replicas that have confirmed. */
  wait(ms, answer) {
    if (!this.isBehind) return answer(1);
    const timeout = this.#clock.after(ms, () => wait.end(0));
    const wait = {
      needs: this.#written,
      end: (count) => {
        this.#waits.delete(wait);
        this.#clock.cancel(timeout);
        answer(count);
      },
    };
    this.#waits.add(wait);
  }

  /** What was on its way is lost. */
  cutOff() {
    this.isCutOff = true;
    this.#clock.cancel(this.#transfer);
    this.#transfer = undefined;
  }

  recover() {
    // A transfer that is slow is overtaken.
    this.cutOff();
    this.isCutOff = false;
    this.slowness = 0;
    this.#catchUp();
  }

  #catchUp() {
    if (this.#transfer || this.isCutOff || !this.isBehind) return;
    const [state, asOf, written] = [this.#capture(), this.#clock.now, this.#written];
    this.#transfer = this.#clock.after(this.#lag() + this.slowness, () => {
      Object.assign(this, { state, asOf });
      this.#received = written;
      this.#transfer = undefined;
      for (const wait of this.#waits) if (wait.needs <= written) wait.end(1);
      this.#catchUp();
    });
  }
}
