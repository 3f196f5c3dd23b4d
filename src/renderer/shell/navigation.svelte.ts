export interface Route {
  view: string;
  params?: Record<string, string>;
}

/** The route lives in the address, so Back and a reload work. */
let hash = $state(location.hash);
addEventListener('hashchange', () => (hash = location.hash));

const route = $derived.by(() => {
  const [view, query] = hash.slice(2).split('?');
  return { view: view || 'home', params: Object.fromEntries(new URLSearchParams(query)) };
});

export function currentRoute(): Required<Route> {
  return route;
}

export function hrefOf({ view, params = {} }: Route): string {
  const query = Object.entries(params)
    .map((pair) => pair.map(encodeURIComponent).join('='))
    .join('&');
  return query ? `#/${view}?${query}` : `#/${view}`;
}

/** `replace` leaves no step for Back. */
export function navigate(view: string, params?: Route['params'], { replace = false } = {}): void {
  if (replace) location.replace(hrefOf({ view, params }));
  else location.hash = hrefOf({ view, params });
  hash = location.hash;
}
