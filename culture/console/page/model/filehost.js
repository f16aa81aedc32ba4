// Uploads to the page's own server, and downloads from it. A link's host is never dialled.

import { loginHeader } from "../irc/login.js";

/** @typedef {import("./files.js").FileInfo} FileInfo */
/** @typedef {{info: FileInfo, link: string}} Stored */

const UNREACHABLE = "The server cannot be reached.";
// A browser reads no answer while it sends, so it may miss the refusal of a very large file.
const BROKEN = "The server cannot be reached, or it hung up because the file is too large.";
const UNREADABLE = "It cannot be read. If it is a folder, send it as an archive.";

/**
 * The server refuses in one sentence. A proxy in front of it may answer with a whole page.
 * @type {(status: number, type: string | null, body: string) => Error}
 */
function refusal(status, type, body) {
  if (type?.startsWith("text/plain") && body.trim()) return new Error(body.trim().slice(0, 300));
  return new Error(
    status === 413 ? "It is too large for the server's proxy." : `The answer was HTTP ${status}.`,
  );
}

/** A header's parameter may hold fewer characters than a part of an address. @param {string} name */
const encoded = (name) =>
  encodeURIComponent(name.toWellFormed()).replace(
    /['()*]/g,
    (each) => `%${each.charCodeAt(0).toString(16)}`,
  );

export class FileHost {
  #login;

  /** @param {import("../irc/login.js").Login} login */
  constructor(login) {
    this.#login = login;
  }

  /**
   * @param {File} file
   * @param {AbortSignal} signal
   * @param {(bytes: number) => void} progressed
   * @returns {Promise<Stored>}
   */
  async upload(file, signal, progressed) {
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => Promise.reject(new Error(UNREADABLE)));
    signal.throwIfAborted();
    // fetch() does not tell how much has been sent.
    const request = new XMLHttpRequest();
    request.open("POST", "files");
    const headers = {
      ...loginHeader(this.#login),
      "Content-Disposition": `attachment; filename*=UTF-8''${encoded(file.name)}`,
    };
    for (const [name, value] of Object.entries(headers)) request.setRequestHeader(name, value);
    request.upload.onprogress = ({ loaded }) => progressed(loaded);
    signal.onabort = () => request.abort();
    await new Promise((resolve) => {
      request.onloadend = resolve;
      request.send(file);
    });
    const { status, responseText } = request;
    if (!status) throw new Error(BROKEN);
    const link = status === 201 && request.getResponseHeader("Location");
    if (!link) throw refusal(status, request.getResponseHeader("Content-Type"), responseText);
    return { info: JSON.parse(responseText), link };
  }

  /**
   * The type is dropped: a blob's address is on the page's origin, where a type could let it run.
   * @param {FileInfo} file
   * @param {AbortSignal} [signal]
   */
  async download({ id }, signal) {
    const unreachable = () => Promise.reject(new Error(UNREACHABLE));
    const headers = loginHeader(this.#login);
    const response = await fetch(`files/${id}`, { headers, signal, redirect: "error" }).catch(
      unreachable,
    );
    if (!response.ok)
      throw refusal(response.status, response.headers.get("Content-Type"), await response.text());
    return new Blob([await response.blob().catch(unreachable)], {
      type: "application/octet-stream",
    });
  }
}
