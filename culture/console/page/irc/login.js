// From nothing to a connection that is logged in.

import { Connection, Refused } from "./connection.js";
import { MULTILINE } from "./tags.js";

/** @typedef {import("./message.js").Message} Message */
/** @typedef {{account: string, token: string}} Login */
/** @typedef {{account: string, password?: string, token?: string}} Credentials */

const CAPABILITIES = [
  "account-tag",
  "batch",
  "draft/chathistory",
  "draft/event-playback",
  "draft/message-redaction",
  "draft/read-marker",
  "echo-message",
  "labeled-response",
  "message-tags",
  "sasl",
  "server-time",
  MULTILINE,
];
const LOGIN_MS = 30_000;
const CHUNK = 400;

/** What logs an HTTP request in. @param {Login} login */
export const loginHeader = ({ account, token }) => ({ "X-Culture-Login": `${account} ${token}` });

/**
 * `login` is {account, password} or {account, token}. Rejects with Refused or Disconnected.
 * `listen` is called once it has succeeded, with the connection, the nick and the account's name,
 * which another client may have made differ. It returns the function that is given each message.
 * @param {Credentials} login
 * @param {(connection: Connection, nick: string, name: string) => (message: Message) => void} listen
 */
export async function logIn({ account, password, token }, listen) {
  const connection = new Connection(new URL(".", location.href).href.replace(/^http/, "ws"));
  /** @type {PromiseWithResolvers<Connection>} */
  const welcome = Promise.withResolvers();
  let name = "";
  connection.closed.then(welcome.reject);
  connection.opened.then(() => {
    connection.send("CAP", "REQ", CAPABILITIES.join(" "));
    connection.send("AUTHENTICATE", token ? "X-CULTURE-TOKEN" : "PLAIN");
  });
  connection.onMessage = (message) => {
    const { command, params } = message;
    if (command === "AUTHENTICATE") {
      answer(connection, token ? `${account}\0${token}` : `\0${account}\0${password}`);
    } else if (command === "900") {
      name = params[2];
      connection.send("NICK", name);
      connection.send("USER", "console", "0", "*", name);
      connection.send("CAP", "END");
    } else if (command === "001") {
      connection.onMessage = listen(connection, params[0], name);
      welcome.resolve(connection);
    } else if (/^(FAIL|4\d\d|90[24-6])$/.test(command)) {
      welcome.reject(new Refused(message));
      connection.close();
    }
  };
  const deadline = setTimeout(() => connection.close(), LOGIN_MS);
  return welcome.promise.finally(() => clearTimeout(deadline));
}

/** @type {(connection: Connection, response: string) => void} */
function answer(connection, response) {
  const encoded = btoa(String.fromCharCode(...new TextEncoder().encode(response)));
  for (let start = 0; start <= encoded.length; start += CHUNK) {
    connection.send("AUTHENTICATE", encoded.slice(start, start + CHUNK) || "+");
  }
}

/**
 * Trades a password or a one-time token for a login that the browser may keep.
 * @type {(credentials: Credentials) => Promise<Login>}
 */
export async function obtainLogin(credentials) {
  let account = "";
  const connection = await logIn(credentials, (_connection, _nick, name) => {
    account = name;
    return () => {};
  });
  const [{ params }] = await connection.ask("TOKEN", "NEW").finally(() => connection.close());
  return { account, token: params[1] };
}
