import { lookUp } from '../../core/api/rpc.ts';
import type { WorkApi } from '../../core/api/work.ts';
import { FaultlineError } from '../../core/errors.ts';
import { KeptCall } from '../work/kept-call.ts';
import type { ApiContext } from './context.ts';

/** `areas` holds the methods that can be kept. */
export function workApi(context: ApiContext, areas: object): WorkApi {
  const { keptCalls } = context;
  context.onClose(async () => {
    for (const call of keptCalls.values()) call.cancel();
    await Promise.all([...keptCalls.values()].map(({ ended }) => ended));
  });

  /** A call is forgotten once a page has its result. */
  async function deliver(call: KeptCall): Promise<unknown> {
    try {
      return await call.result();
    } finally {
      if (call.isAttended) void call.ended.then(() => keptCalls.delete(call.ticket.id));
    }
  }

  return {
    async start(ticket, method, ...args) {
      const call = new KeptCall(ticket, method.join('.'), args, lookUp(areas, method));
      keptCalls.set(ticket.id, call);
      return deliver(call);
    },
    unattended: async () => [...keptCalls.values()].filter((call) => !call.isAttended).map(({ ticket }) => ticket),
    async rejoin(id, method, ...args) {
      const call = keptCalls.get(id);
      if (!call || call.isAttended || call.method !== method.join('.')) {
        throw new FaultlineError('work-taken', 'Another tab has taken this work over.');
      }
      call.attach(args);
      return deliver(call);
    },
    cancel: async (id) => keptCalls.get(id)?.cancel(),
  };
}
