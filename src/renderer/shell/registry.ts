import type { LucideIcon } from '@lucide/svelte';
import type { Component } from 'svelte';
import type { Api } from '../../core/api/api.ts';
import type { Route } from './navigation.svelte.ts';

/** A route's parameters are the view's props. A view is made afresh whenever they change. */
export interface View {
  id: string;
  title: string;
  icon: LucideIcon;
  /** Its place in the side bar's navigation, lowest first. Without one, it is reached only by `navigate`. */
  order?: number;
  /** It stays mounted when its parameters change, and follows them itself. */
  followsParams?: boolean;
  load: () => Promise<{ default: Component<never> }>;
}

/** A collapsible list in the side bar. Its rows are `SideBarItem`s. */
export interface SideBarList {
  id: string;
  title: string;
  order: number;
  component: Component;
  /** The ID of a command with an icon, shown as a button in the section's header. */
  action?: string;
}

/** A tab of the bottom pane. Once shown it stays mounted, also while hidden. */
export interface Pane {
  id: string;
  title: string;
  load: () => Promise<{ default: Component }>;
}

export interface PaletteCommand {
  id: string;
  title: string;
  icon?: LucideIcon;
  /** As `Mod+Shift+D`, where Mod is Command on macOS and Control elsewhere. */
  shortcut?: string;
  run: () => unknown;
}

/** How the side bar shows and opens saved runs of one kind. */
interface RunKind {
  kind: string;
  route: (runId: string) => Route;
}

/** After a reload, makes the call that `kept` began once more, on `host`, where it joins the running one. */
type Resumer = (state: never, host: Api) => unknown;

/** The default export of each `views/<name>/register.ts`. */
export interface Contribution {
  views?: View[];
  sections?: SideBarList[];
  panes?: Pane[];
  commands?: PaletteCommand[];
  runKinds?: RunKind[];
  /** By the kind that `kept` was given. */
  resumers?: Record<string, Resumer>;
}

export const registry: Required<Contribution> = {
  views: [],
  sections: [],
  panes: [],
  commands: [],
  runKinds: [],
  resumers: {},
};

export function register(contribution: Contribution): void {
  const { views = [], sections = [], panes = [], commands = [], runKinds = [], resumers } = contribution;
  Object.assign(registry.resumers, resumers);
  registry.views.push(...views);
  registry.sections.push(...sections);
  registry.panes.push(...panes);
  registry.commands.push(...commands);
  registry.runKinds.push(...runKinds);
  registry.views.sort((a, b) => (a.order ?? 0) - (b.order ?? 0));
  registry.sections.sort((a, b) => a.order - b.order);
}

/** A run whose kind has no view of its own opens in the history. */
export function routeOfRun({ id, kind }: { id: string; kind: string }): Route {
  return registry.runKinds.find((entry) => entry.kind === kind)?.route(id) ?? { view: 'history', params: { run: id } };
}
