import { app, session } from 'electron';
import { APP_URL } from './scheme.ts';

/** For the copy buttons. */
const GRANTED_PERMISSION = 'clipboard-sanitized-write';

/** No page leaves the workbench, opens a window or gains a permission. Call it before the first window is made. */
export function lockDown(): void {
  app.on('web-contents-created', (_event, contents) => {
    contents.setWindowOpenHandler(() => ({ action: 'deny' }));
    contents.on('will-attach-webview', (event) => event.preventDefault());
    contents.on('will-frame-navigate', (event) => {
      const isReload = event.isMainFrame && event.url.split('#')[0] === APP_URL;
      if (!isReload) event.preventDefault();
    });
  });
  const { defaultSession } = session;
  defaultSession.setPermissionRequestHandler((_contents, permission, reply) =>
    reply(permission === GRANTED_PERMISSION),
  );
  defaultSession.setPermissionCheckHandler((_contents, permission) => permission === GRANTED_PERMISSION);
}
