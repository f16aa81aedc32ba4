// The form for a password.

import { obtainLogin } from "../irc/login.js";
import { h } from "./dom.js";

const IN_THE_CLEAR = "This page is not encrypted: others on the network can read your password.";

export function askForLogin(problem = "") {
  /** @type {PromiseWithResolvers<import("../irc/login.js").Login>} */
  const { promise, resolve } = Promise.withResolvers();
  const alert = h("p.problem", { role: "alert" }, problem);
  /** @type {(label: string, attributes: Record<string, string>) => Element} */
  const field = (label, attributes) =>
    h("label", {}, label, h("input", { required: true, ...attributes }));
  const send = h("button.primary", {}, "Log in");
  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    send.disabled = true;
    const [account, password] = [form.account.value, form.password.value];
    try {
      resolve(await obtainLogin({ account: account.trim(), password }));
    } catch (error) {
      alert.textContent = /** @type {Error} */ (error).message;
      send.disabled = false;
      form.password.focus();
      form.password.select();
    }
  };
  const form = h(
    "form.login",
    { submit },
    h("img", { src: "_console/icon.svg", alt: "", width: 48, height: 48 }),
    h("h1", {}, "Log in to Culture"),
    !isSecureContext && h("p.problem", {}, IN_THE_CLEAR),
    field("Account", { name: "account", autocomplete: "username", autocapitalize: "none" }),
    field("Password", { name: "password", type: "password", autocomplete: "current-password" }),
    alert,
    send,
    h("p.muted", {}, "Or run ", h("code", {}, "culture console"), " on the server for a link."),
  );
  document.body.replaceChildren(h("main.centred", {}, form));
  form.account.focus();
  return promise;
}
