;;;; Calls and generic arithmetic.

(defun fib (n)
  (if (< n 2) n (+ (fib (- n 1)) (fib (- n 2)))))

(format t "~D~%" (fib 38))
