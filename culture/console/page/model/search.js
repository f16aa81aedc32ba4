// Searching every conversation that one is in.

// {place, nick, time, text}, newest first. A long message comes as several lines of one time.
export async function search({ session, chats }, words) {
  const found = new Map();
  for (const { command, params } of await session.ask("HISTORY", "SEARCH", "*", words)) {
    if (command !== "HISTORY") continue;
    const [place, nick, seconds, line] = params;
    const key = `${place} ${nick} ${seconds}`;
    const text = found.has(key) ? `${found.get(key).text}\n${line}` : line;
    found.set(key, { place, nick, time: Math.round(1000 * seconds), text });
  }
  const isAside = ({ place, nick, time }) =>
    chats.find(place)?.outline.asides.some((entry) => entry.time === time && entry.nick === nick);
  return [...found.values()].filter((hit) => !isAside(hit)).reverse();
}
