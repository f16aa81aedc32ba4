// Finds a login, by link, memory or password, and then runs the console.

import { obtainLogin } from "./irc/login.js";
import { App } from "./model/app.js";
import { recall, remember, whenChanged } from "./model/saved.js";
import { askForLogin } from "./views/login.js";
import { Screen } from "./views/screen.js";
import { applyTheme } from "./views/theme.js";

const ENDED =
  "You were logged out: the password was changed, the account was removed, or the login ran out.";

const linkInAddress = () => new URLSearchParams(location.hash.replace(/^#(\/.*)?/s, ""));

/** @returns {Promise<{login: import("./irc/login.js").Login, problem?: string}>} */
async function findLogin() {
  const [account, token] = ["account", "token"].map((name) => linkInAddress().get(name));
  let problem;
  if (token) {
    history.replaceState(null, "", location.pathname);
    try {
      return { login: await obtainLogin({ account: account ?? "", token }) };
    } catch (error) {
      problem = /** @type {Error} */ (error).message;
    }
  }
  const login = recall("login");
  if (login) return { login, problem };
  return { login: await askForLogin(problem ?? (recall("ended") ? ENDED : "")) };
}

/** @param {boolean} unasked Whether the server ended it. */
function forgetLogin(unasked) {
  remember("ended", unasked || null);
  remember("login", null);
  location.reload();
}

applyTheme();
addEventListener("hashchange", () => linkInAddress().has("token") && location.reload());
const { login, problem } = await findLogin();
remember("ended", null);
remember("login", login);
whenChanged("login", () => location.reload());

const screen = new Screen();
const app = new App(login, screen);
screen.mount(app, () => {
  app.drafts.clear();
  app.session.ask("TOKEN", "REVOKE", login.token).finally(() => forgetLogin(false));
});
if (problem)
  app.toast(`${problem.replace(/\.$/, "")}. You are still logged in as ${login.account}.`);
addEventListener("hashchange", () => linkInAddress().has("token") || app.followAddress());
addEventListener("beforeunload", (event) => {
  if (app.outbox.waiting.length || !app.uploads.isEmpty) event.preventDefault();
});
app.session.run(app).then(() => forgetLogin(true));
