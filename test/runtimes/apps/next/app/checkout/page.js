import { count, order, pay } from "./actions.js";

export default function Checkout() {
  return (
    <>
      <form id="count" action={count} />
      <form id="order" action={order} />
      <form id="pay" action={pay} />
    </>
  );
}
