import ArrowRightLeft from '@lucide/svelte/icons/arrow-right-left';
import Boxes from '@lucide/svelte/icons/boxes';
import Plus from '@lucide/svelte/icons/plus';
import type { ConvertRequest } from '../../../core/convert/conversion.ts';
import type { LibraryEntry } from '../../../core/integrity/library-entry.ts';
import { navigate } from '../../shell/navigation.svelte.ts';
import type { Contribution } from '../../shell/registry.ts';
import { browseForModel, takeStrayDrop } from './adding.ts';
import { conversion } from './conversion.svelte.ts';
import LibrarySection from './LibrarySection.svelte';
import { checkOf, type ComparedWith } from './models.svelte.ts';

addEventListener('drop', takeStrayDrop);

export default {
  views: [
    { id: 'library', title: 'Library', icon: Boxes, order: 20, load: () => import('./LibraryView.svelte') },
    { id: 'convert', title: 'Convert', icon: ArrowRightLeft, load: () => import('./ConvertView.svelte') },
  ],
  sections: [{ id: 'models', title: 'Models', order: 10, component: LibrarySection, action: 'library.add' }],
  commands: [
    { id: 'library.add', title: 'Add and check a model', icon: Plus, run: browseForModel },
    { id: 'library.convert', title: 'Convert a model', icon: ArrowRightLeft, run: () => navigate('convert') },
  ],
  resumers: {
    convert: (request: ConvertRequest, host) => conversion.run(request, host),
    check: ({ entry, options }: { entry: LibraryEntry; options: ComparedWith }, host) =>
      checkOf(entry).run(entry, options, host),
  },
  runKinds: [
    { kind: 'check', route: (run) => ({ view: 'library', params: { run } }) },
    { kind: 'convert', route: (run) => ({ view: 'convert', params: { run } }) },
  ],
} satisfies Contribution;
