import { contextBridge, ipcRenderer, webUtils } from 'electron';
import { BRIDGE_CHANNEL, type Bridge } from '../core/api/bridge.ts';

const bridge: Bridge = {
  send: (message) => ipcRenderer.send(BRIDGE_CHANNEL, message),
  listen(receive) {
    ipcRenderer.on(BRIDGE_CHANNEL, (_event, message: string) => receive(message));
    // Tells the host that this is a new page, and that the last one's calls are over.
    ipcRenderer.send(BRIDGE_CHANNEL, null);
  },
  pathOf: (file) => webUtils.getPathForFile(file),
};

contextBridge.exposeInMainWorld('faultline', bridge);
