;;;; Spends a quarter of its CPU time in integer division and the rest in square roots, and sleeps too.

(defun divide (x)
  (declare (type (unsigned-byte 64) x) (optimize speed (safety 0)))
  (dotimes (i 20000 (logand x 1))
    (setf x (truncate #xFFFFFFFFFFFFFFFF (logior x 1)))))

(defun root (x)
  (declare (type (double-float 0d0) x) (optimize speed (safety 0)))
  (dotimes (i 20000 (> x 1))
    (setf x (sqrt (+ x 2d0)))))

;;; The clock is read only to calibrate: on a busy machine, samples bunch at system calls.
(defun spender (milliseconds function argument)
  (flet ((call (times) (dotimes (i times) (funcall function argument))))
    (let* ((start (prog1 (get-internal-run-time) (call 200)))
           (each (/ (- (get-internal-run-time) start) 200))
           (times (ceiling (* milliseconds internal-time-units-per-second) (* 1000 each))))
      (lambda () (call times)))))

(let ((quarter (spender 25 #'divide 12345))
      (rest (spender 75 #'root 5d0)))
  (dotimes (turn 10)
    (funcall quarter)
    (sleep 0.02)
    (funcall rest)))
