// Finds a login, by link, memory or password, and then runs the console.

import { obtainLogin } from "./irc/login.js";
import { App } from "./model/app.js";
import { recall, remember, whenChanged } from "./model/saved.js";
import { askForLogin } from "./views/login.js";
import { Screen } from "./views/screen.js";
import { applyTheme } from "./views/theme.js";

async function findLogin() {
  const link = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (!link.token) return recall("login") ?? askForLogin();
  history.replaceState(null, "", location.pathname);
  try {
    return await obtainLogin({ account: link.account, token: link.token });
  } catch (error) {
    return recall("login") ?? askForLogin(error.message);
  }
}

function forgetLogin() {
  remember("login", null);
  location.reload();
}

applyTheme();
addEventListener("hashchange", () => /^#(?!\/).*token=/.test(location.hash) && location.reload());
const login = await findLogin();
remember("login", login);
whenChanged("login", () => location.reload());

const screen = new Screen();
const app = new App(login, screen);
screen.mount(app, () => app.session.ask("TOKEN", "REVOKE", login.token).finally(forgetLogin));
addEventListener("hashchange", () => location.hash.startsWith("#/") && app.followAddress());
addEventListener("beforeunload", (event) => app.outbox.waiting.length && event.preventDefault());
app.session.run(app).then(forgetLogin);
