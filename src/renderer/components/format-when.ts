/** The time of day for today, else the date. */
export function formatWhen(when: string | number): string {
  const date = new Date(when);
  return date.toDateString() === new Date().toDateString() ? TIME.format(date) : DATE.format(date);
}

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const DATE = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
