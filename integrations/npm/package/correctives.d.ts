/** A `[[corrective]]` of a contract. Targets go by name or by index. */
export interface CorrectiveRule {
  target: string | number;
  drivers: readonly (string | number)[];
  /** How the drivers' weights give the target's. The default is `product`. */
  activation?: 'product' | 'minimum';
}
