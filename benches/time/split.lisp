;;;; Spends a quarter of its CPU time in integer division and the rest in square roots, and sleeps too.
;;;; Prints the first share, and the CPU seconds of both.

(defun divide (x)
  (declare (type (unsigned-byte 64) x) (optimize speed (safety 0)))
  (dotimes (i 20000 (logand x 1))
    (setf x (truncate #xFFFFFFFFFFFFFFFF (logior x 1)))))

(defun root (x)
  (declare (type (double-float 0d0) x) (optimize speed (safety 0)))
  (dotimes (i 20000 (> x 1))
    (setf x (sqrt (+ x 2d0)))))

(defun spend (function argument times)
  (let ((start (get-internal-run-time)))
    (dotimes (i times) (funcall function argument))
    (/ (- (get-internal-run-time) start) internal-time-units-per-second)))

(let* ((dividing (spend #'divide 12345 200))
       (rooting (spend #'root 5d0 200))
       (divisions (ceiling (* 200 1/20) dividing))
       (roots (ceiling (* 200 3/20) rooting)))
  (dotimes (turn 10)
    (incf dividing (spend #'divide 12345 divisions))
    (sleep 0.02)
    (incf rooting (spend #'root 5d0 roots)))
  (format t "~F ~F~%" (/ dividing (+ dividing rooting)) (+ dividing rooting)))
