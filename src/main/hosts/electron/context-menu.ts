import { Menu, type BrowserWindow, type ContextMenuParams, type MenuItemConstructorOptions } from 'electron';

/** Electron has no menu of its own for text. The editor draws its own, and does not come here. */
export function showContextMenu(window: BrowserWindow, { isEditable, editFlags }: ContextMenuParams): void {
  if (!isEditable && !editFlags.canCopy) return;
  const copy: MenuItemConstructorOptions = { role: 'copy', enabled: editFlags.canCopy };
  const editing: MenuItemConstructorOptions[] = [
    { role: 'cut', enabled: editFlags.canCut },
    copy,
    { role: 'paste', enabled: editFlags.canPaste },
    { role: 'selectAll' },
  ];
  Menu.buildFromTemplate(isEditable ? editing : [copy]).popup({ window });
}
