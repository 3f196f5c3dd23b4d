import type { Folder } from './byte-source.ts';
import { hasExtension, originalName } from './file-names.ts';

export interface ListLocation {
  folder: Folder;
  file: string;
}

/** `folder`, as if the manifest or index at `list` lay in it, with any list of tensors that a manifest keeps apart. */
export function withList(list: ListLocation, folder: Folder): Folder {
  const listName = originalName(list.file);
  return {
    name: folder.name,
    list: async () => [...new Set([...(await folder.list()), listName])],
    async open(name) {
      if (name === listName) return list.folder.open(list.file);
      return (await folder.open(name)) ?? (hasExtension(name, 'tensors.json') ? list.folder.open(name) : null);
    },
  };
}
