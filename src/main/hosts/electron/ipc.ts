import { ipcMain, type IpcMainEvent, type WebContents } from 'electron';
import type { Api } from '../../../core/api/api.ts';
import { BRIDGE_CHANNEL } from '../../../core/api/bridge.ts';
import { connect } from '../../../core/api/rpc.ts';
import { textChannel } from '../../../core/api/text-channel.ts';
import { APP_URL } from './scheme.ts';

interface Page {
  receive(text: string): void;
  close(): void;
}

/** Each load of the page announces itself with a null message, and gets a connection of its own. */
export function serveApi(api: Api): void {
  const pages = new WeakMap<WebContents, Page>();
  ipcMain.on(BRIDGE_CHANNEL, (event, message: unknown) => {
    if (!isFromWorkbench(event)) return;
    if (typeof message === 'string') {
      pages.get(event.sender)?.receive(message);
    } else {
      pages.get(event.sender)?.close();
      pages.set(event.sender, connectPage(event.sender, api));
    }
  });
}

function isFromWorkbench({ sender, senderFrame }: IpcMainEvent): boolean {
  return senderFrame !== null && senderFrame === sender.mainFrame && senderFrame.url.startsWith(APP_URL);
}

function connectPage(contents: WebContents, api: Api): Page {
  const page: Page = {
    receive: () => {},
    close() {
      contents.off('destroyed', page.close).off('render-process-gone', page.close);
      connection.close();
    },
  };
  const channel = textChannel(
    (text) => contents.send(BRIDGE_CHANNEL, text),
    (receive) => (page.receive = receive),
  );
  const connection = connect(channel, api);
  contents.on('destroyed', page.close).on('render-process-gone', page.close);
  return page;
}
