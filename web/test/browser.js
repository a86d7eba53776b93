import { chromium } from 'playwright-core';

/** Launches a headless Chromium with software WebGL. */
export const launchBrowser = () =>
  chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: ['--use-angle=swiftshader', '--enable-unsafe-swiftshader', '--disable-quic'],
  });

/** Returns an array that collects page errors, console messages and requests for any URL but `url`. */
export function collectPageErrors(page, url) {
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.stack));
  // Software rendering logs a performance warning on pixel readback.
  page.on('console', (message) => message.text().includes('GPU stall') || errors.push(message.text()));
  page.on('request', (request) => {
    if (request.url() !== url && !/^(blob|data):/.test(request.url())) errors.push(request.url());
  });
  return errors;
}
