import './styles/tokens.css';
import './styles/base.css';
import { mount } from 'svelte';
import Workbench from './shell/Workbench.svelte';
import { register, type Contribution } from './shell/registry.ts';

// Each folder of views/ plugs in through its register.ts.
const contributions = import.meta.glob<Contribution>('./views/*/register.ts', { eager: true, import: 'default' });
Object.values(contributions).forEach(register);

mount(Workbench, { target: document.body });
