// Pasted code as one fenced block, since only a fence keeps every character.

const FENCE = /^ {0,3}(`{3,})([^`]*)$/;
const LIST_ITEM = /^\s*(?:[-*+]|\d+[.)]) /;
const CODE_LINE =
  /^(?:\t| {2})\s*\S|[{};]\s*$|^(?:def|class|import|from \S+ import|#!|@@|diff -)\b/;

/**
 * The lines outside fences, and whether the last fence is still open.
 * @param {string} text
 */
function read(text) {
  const prose = [];
  let open = "";
  for (const line of text.split("\n")) {
    const [, ticks = "", rest = ""] = FENCE.exec(line) ?? [];
    if (open) open = ticks.length >= open.length && !rest.trim() ? "" : open;
    else if (ticks) open = ticks;
    else prose.push(line);
  }
  return { prose, isOpen: Boolean(open) };
}

/** @param {string} text */
export const endsInCode = (text) => read(text).isOpen;

/**
 * Text that opens by naming someone is a request, and in a fence it would reach nobody.
 * @param {string} text
 */
function looksLikeCode(text) {
  const lines = read(text).prose.filter((line) => line.trim());
  const code = lines.filter((line) => CODE_LINE.test(line) && !LIST_ITEM.test(line));
  const items = lines.filter((line) => LIST_ITEM.test(line));
  const isRequest = /^\s*(?:@[\w-]+[,:]?|\w+-[\w-]+[,:]) +\S/.test(text);
  return (
    lines.length > 1 && !isRequest && code.length > items.length && 3 * code.length >= lines.length
  );
}

/** @type {(before: string, language: string, code: string, after: string) => string} */
function block(before, language, code, after) {
  const longest = (code.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  const [above, below] = [/[^\n]$/.test(before) ? "\n" : "", /^[^\n]/.test(after) ? "\n" : ""];
  return `${before}${above}${fence}${language}\n${code}\n${fence}${below}${after}`;
}

/**
 * @param {string} text What is to be sent.
 * @param {string[]} pastes What was pasted into it. One that has been edited since is left alone.
 */
export function withFences(text, pastes) {
  for (const code of pastes) {
    const at = text.indexOf(code);
    if (at < 0 || !code.includes("\n")) continue;
    const [before, after] = [text.slice(0, at), text.slice(at + code.length)];
    const opening = /(?<!`)`{3,}(?:([\w+#.-]*)\n)?$/.exec(before);
    const closing = /^\n?`{3,}/.exec(after);
    const lead = before.slice(0, opening?.index);
    if (opening && closing && !endsInCode(lead))
      text = block(lead, opening[1] ?? "", code, after.slice(closing[0].length));
    else if (!endsInCode(before) && looksLikeCode(code)) text = block(before, "", code, after);
  }
  // Other chat programs let the last fence follow the code on its line.
  const glued = /^([^`]*)```(?:([\w+#.-]*)\n)?([^]*\n[^]*[^\s`])```([^`]*)$/.exec(text);
  return glued && !glued[3].includes("```")
    ? block(glued[1], glued[2] ?? "", glued[3], glued[4])
    : text;
}
