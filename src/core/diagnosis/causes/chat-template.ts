import type { ChatMessage } from '../../model/model.ts';
import type { TokenCause } from '../tokens/token-cause.ts';

const CONTEXT_CHARACTERS = 40;

export const chatTemplate: TokenCause = {
  id: 'chat-template',
  inRuntime: "The runtime's built-in stand-in for the Jinja template.",
  inFiles: 'The GGUF key tokenizer.chat_template, or chatTemplate.type in an RDRR manifest.',
  fix: "Render the chat with the source's own template, with its generation prompt and every newline.",
  propose({ chat, text }) {
    if (!chat || chat.rendered === text) return [];
    let at = 0;
    while (text[at] === chat.rendered[at]) at++;
    const from = (whole: string): string =>
      at < whole.length ? JSON.stringify(whole.slice(at, at + CONTEXT_CHARACTERS)) : 'nothing more';
    return [
      {
        patch: { chatTemplate: templateGiving(chat.rendered, chat.messages) },
        explanation: `From character ${at} the chat is rendered as ${from(chat.rendered)}; the source's template gives ${from(text)}.`,
      },
    ];
  },
};

/** A Jinja template that puts the same text around the messages. */
function templateGiving(rendered: string, messages: ChatMessage[]): string {
  const literal = (text: string): string =>
    text ? `{{ "${text.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}" }}` : '';
  let template = '';
  let rest = rendered;
  for (const [index, { content }] of messages.entries()) {
    const at = content ? rest.indexOf(content) : -1;
    if (at < 0) continue;
    template += `${literal(rest.slice(0, at))}{{ messages[${index}]['content'] }}`;
    rest = rest.slice(at + content.length);
  }
  return template + literal(rest);
}
