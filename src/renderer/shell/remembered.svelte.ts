/** A small setting of the window, such as a pane's size, that is reactive and outlives a restart. */
export class Remembered<Value> {
  readonly #key: string;
  #value: Value;

  constructor(key: string, initial: Value) {
    this.#key = `faultline.v1.${key}`;
    this.#value = $state.raw(read(this.#key, initial));
  }

  get value(): Value {
    return this.#value;
  }

  set value(value: Value) {
    this.#value = value;
    localStorage.setItem(this.#key, JSON.stringify(value));
  }
}

function read<Value>(key: string, initial: Value): Value {
  try {
    return JSON.parse(localStorage.getItem(key) ?? 'null') ?? initial;
  } catch {
    return initial;
  }
}
