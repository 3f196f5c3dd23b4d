import './styles/tokens.css';
import './styles/base.css';
import { mount } from 'svelte';
import Workbench from './shell/Workbench.svelte';
import { register, type Contribution } from './shell/registry.ts';
import { resumeWork } from './shell/reload.ts';

// Each folder of views/ plugs in through its register.ts.
const contributions = import.meta.glob<Contribution>('./views/*/register.ts', { eager: true, import: 'default' });
Object.values(contributions).forEach(register);

// First, so that no view starts afresh what is still running.
await resumeWork();
mount(Workbench, { target: document.body });
