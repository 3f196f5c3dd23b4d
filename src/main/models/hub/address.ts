import { unescape } from 'node:querystring';

const HUB_PAGE =
  /^(?:https?:\/\/)?(?:www\.)?(?:huggingface\.co|hf\.co)\/([\w.-]+\/[\w.-]+)(?:\/(tree|blob|resolve)\/([^/?#]+)(?:\/([^?#]+))?)?\/?(?:[?#].*)?$/i;

/** `hf:OWNER/NAME[/FILE][@REVISION]`, from that or from the address of its page on Hugging Face. Otherwise null. */
export function hubReference(text: string): string | null {
  if (/^hf:/i.test(text)) return `hf:${text.slice('hf:'.length)}`;
  const [, repository, view, revision = 'main', path] = HUB_PAGE.exec(text.trim()) ?? [];
  // A folder within a repository has no `hf:` form, and its top may hold another model.
  if (!repository || (view === 'tree' && path)) return null;
  return unescape(`hf:${repository}${path ? `/${path}` : ''}${revision === 'main' ? '' : `@${revision}`}`);
}
