// The names of tags. culture/protocol/extensions.py explains them.

export const MULTILINE = "draft/multiline";
export const CONCAT = "draft/multiline-concat";
export const REPLY = "+reply";
export const TYPING = "+typing";
export const THREAD = "agentirc.io/thread";
export const THREAD_CLOSED = "culture.dev/thread-closed";
export const AGENT = "culture.dev/agent";
export const DATA = "culture.dev/data";
export const FILES = "culture.dev/files";
export const KEY = "+culture.dev/key";
export const REFUSED = "+culture.dev/refused";
export const LISTING = "+culture.dev/listing";
export const APPROVAL = "+culture.dev/approval";

// The console's own: on a command that a button sent in private. It and its reply are not shown.
export const ASIDE = "+culture.dev/aside";
